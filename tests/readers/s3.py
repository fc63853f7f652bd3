"""The test S3 server, through pyarrow's client: `ready BUCKET`, `fetch PREFIX DIRECTORY` or `put FILE KEY`."""

import sys
from pathlib import Path

from pyarrow import fs

s3 = fs.S3FileSystem(
    access_key="test-access",
    secret_key="test-s3cr3t",
    region="us-east-1",
    endpoint_override="http://127.0.0.1:28333",
    allow_bucket_creation=True,
)
match sys.argv[1:]:
    case ["ready", bucket]:
        s3.create_dir(bucket)
        with s3.open_output_stream(f"{bucket}/.ready") as output:
            output.write(b"ready")
    case ["fetch", prefix, directory]:
        Path(directory).mkdir()
        for entry in s3.get_file_info(fs.FileSelector(prefix, recursive=True, allow_not_found=True)):
            if entry.is_file:
                copy = Path(directory, entry.path[len(prefix) + 1 :])
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(s3.open_input_file(entry.path).read())
    case ["put", file, key]:
        with s3.open_output_stream(key, compression=None) as output:
            output.write(Path(file).read_bytes())
    case _:
        sys.exit(__doc__)
