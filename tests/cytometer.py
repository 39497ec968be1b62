"""FCS files, written byte by byte."""

import numpy as np

TRUE = np.array([[100.0, 10, 0, 1], [200, 0, 40, 2], [300, 20, 80, 3]])
CHANNELS = {"FSC-A": "", "FL1-A": "CD3", "FL2-A": "CD8", "Time": "Time (12 sec.)"}
MATRIX = "2,FL2-A,FL1-A,1,0.25,0.5,1"
SEEN = TRUE.copy()
SEEN[:, [2, 1]] = TRUE[:, [2, 1]] @ [[1, 0.25], [0.5, 1]]


def pairs(keywords):
    """A key in capitals gets its $, and one that is None is left out."""
    kept = {key: value for key, value in keywords.items() if value is not None}
    return "|" + "".join(f"{'$' * key.isupper()}{key}|{value}|" for key, value in kept.items())


def fcs(events=TRUE, channels=CHANNELS, shift=0, data=None, supplement=None, **keywords):
    """A header of offsets, text in pairs, and the events. `shift` moves the header's offsets."""
    if data is None:
        data = events.astype("<u2" if keywords.get("DATATYPE") == "I" else "<f4").tobytes()
    text = {"BYTEORD": "1,2,3,4", "DATATYPE": "F", "MODE": "L", "NEXTDATA": 0}
    text |= {"PAR": len(channels), "TOT": len(events), "BEGINDATA": 2000}
    text["ENDDATA"] = end = 1999 + len(data)
    for n, (channel, marker) in enumerate(channels.items(), 1):
        bits = 8 * len(data) // max(events.size, 1)
        text |= {f"P{n}N": channel, f"P{n}B": bits, f"P{n}R": 1024, f"P{n}E": "0,0"}
        text |= {f"P{n}S": marker} if marker else {}
    more = pairs(supplement) if supplement else ""
    text |= {"BEGINSTEXT": end + 1, "ENDSTEXT": end + len(more)} if more else {}
    own = pairs(text | keywords).encode()
    offsets = (58, 57 + len(own), 2000 + shift, end + shift, 0, 0)
    header = "FCS3.1    " + "".join(f"{offset:8}" for offset in offsets)
    return (header.encode() + own).ljust(2000) + data + more.encode()
