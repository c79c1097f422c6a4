"""The local web app in which people inspect and correct onsets."""
