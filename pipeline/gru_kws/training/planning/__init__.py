"""Turns what the user asked for into a job, and checks it before any slow work starts."""
