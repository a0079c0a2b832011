"""Every use of a private name of Textual or Rich. Look here first after upgrading either."""
