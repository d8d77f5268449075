"""Builds the head model: shapes, landmarks, pigment texture and registered scans."""
