"""Tables of measured spectra or CIELAB values, as instruments and spreadsheets save them."""
