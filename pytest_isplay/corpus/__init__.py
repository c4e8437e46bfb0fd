"""Whatever takes many timelines."""
