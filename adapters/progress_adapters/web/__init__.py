"""The server and its page. `saved`, which is `--format html`, needs no extra; the rest needs [serve]."""
