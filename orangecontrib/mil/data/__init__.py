"""The bundled data sets, and the formats that Orange's File widget reads through us."""
