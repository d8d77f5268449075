"""The server's side of the 3D tab and of `/reconstruct`."""
