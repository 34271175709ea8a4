"""Running a chat template: Jinja's sandbox, with limits, and with notes on who wrote what."""
