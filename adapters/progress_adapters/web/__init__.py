"""The server and its page. All but `document` and `screen`, which `--format html` uses, needs [serve]."""
