"""Arguments in, text out. Each command imports the heavy libraries only when it runs."""
