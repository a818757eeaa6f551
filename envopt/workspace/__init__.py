"""Snapshots, layers, and installing a layer for daily use."""
