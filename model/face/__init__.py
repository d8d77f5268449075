"""Finding faces, their landmarks, regions and skin. Left and right are the person's own."""
