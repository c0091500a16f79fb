"""The emulated CPU and its memory. No other package knows what Unicorn keeps private."""
