"""Going through the changes to many expected files, each change once."""
