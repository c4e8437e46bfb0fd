"""The built-in evaluator: each line is a request to a web application, and the state is what its database gained."""
