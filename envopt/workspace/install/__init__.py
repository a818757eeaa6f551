"""How `apply` changes a user's own folder, and how it undoes that."""
