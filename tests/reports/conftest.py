from browsing import browser, open_report  # noqa: F401
