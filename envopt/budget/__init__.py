"""Prices, accounts and the ledger."""
