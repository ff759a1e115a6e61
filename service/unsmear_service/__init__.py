"""The HTTP API, its keys, the web page and the commands that run a server."""
