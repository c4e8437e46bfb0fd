"""What the attributes of an OpenTelemetry span mean, whichever format the span was saved in."""
