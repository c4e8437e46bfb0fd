"""A file for each format of log. Each joins in through the hook that an installed package uses too."""
