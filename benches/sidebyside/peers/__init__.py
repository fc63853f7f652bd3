"""Peers that are libraries, each wrapped as the short program that its user would write."""
