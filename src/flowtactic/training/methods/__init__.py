"""The published methods, as parts that compose into a teacher."""
