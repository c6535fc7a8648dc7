"""What a fitted posterior can be put through: the audit, and sampling of the network itself."""
