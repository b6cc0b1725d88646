"""What tests of every part need."""

import time


def defining(**values):
    """The `-D` flags that give these values."""
    return [word for name, value in values.items() for word in ("-D", f"{name}={value}")]


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def wait_for(condition, seconds=120):
    """Gives what `condition` does, once that is true."""
    end = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < end, f"still waiting after {seconds} s"
        time.sleep(0.02)
    return result
