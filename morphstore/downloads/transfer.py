"""Copying a URL to a file."""

from collections.abc import Generator
from contextlib import closing
from pathlib import Path

from morphstore.downloads.staging import DownloadError
from morphstore.progress import bar

# For an archive, packed or unpacked. A treebank of 3 million words is about 300 MB.
LIMIT_BYTES = 5_000_000_000
BLOCK_BYTES = 1 << 20
_SILENCE_SECONDS = 60


def download(url: str, path: Path) -> None:
    """An OSError from here is the disk's. The network's are DownloadErrors."""
    with path.open("xb") as file, closing(_blocks(url)) as blocks:
        file.writelines(blocks)


def _blocks(url: str) -> Generator[bytes, None, None]:
    import http.client
    import urllib.error
    import urllib.request

    received = 0
    try:
        with urllib.request.urlopen(url, timeout=_SILENCE_SECONDS) as response:
            promised = int(response.headers.get("Content-Length", 0))
            with bar("Downloading, kB", promised // 1000) as advance:
                while block := response.read(BLOCK_BYTES):
                    advance((received + len(block)) // 1000 - received // 1000)
                    received += len(block)
                    if max(received, promised) > LIMIT_BYTES:
                        raise DownloadError(
                            f"{url} has more than {LIMIT_BYTES:,} bytes. Check the --mirror."
                        )
                    yield block
        if received < promised:  # urllib takes a closed connection for the end
            raise http.client.IncompleteRead(b"")
    except http.client.IncompleteRead as error:
        raise DownloadError(
            f"{url}: the connection closed before the end. Run the command again."
        ) from error
    except (OSError, ValueError, http.client.HTTPException) as error:
        cause = getattr(error, "reason", error)
        if isinstance(error, urllib.error.HTTPError):
            error.close()
            cause = f"HTTP {error.code} {cause}"
        if getattr(error, "code", None) == 404 or isinstance(cause, FileNotFoundError):
            raise DownloadError(
                f"{url} does not exist. Check the name's spelling, and that the source has that "
                "revision; choose another with NAME@REVISION."
            ) from error
        raise DownloadError(
            f"Cannot download {url} ({cause}). "
            "Check the network and run the command again, or give a --mirror."
        ) from error
