"""The bundled environments. The maze has a package of its own."""
