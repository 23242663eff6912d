"""Other segmenters as whole processes, GeoTIFF to GeoTIFF: `peers.py NAME SCENE OUT SEGMENT_SIZE`."""

import sys

import numpy as np
import rasterio


def slic(bands, size):
    from skimage.segmentation import slic

    # float32 is SLIC's faster path; it scales the image to 0..1 itself.
    image = np.moveaxis(bands, 0, -1).astype(np.float32)
    return slic(image, n_segments=bands[0].size // size, compactness=0.05, convert2lab=False)


def felzenszwalb(bands, size):
    from skimage.segmentation import felzenszwalb

    image = np.moveaxis(bands, 0, -1) / bands.std()
    return felzenszwalb(image, scale=100, min_size=size // 4) + 1


PEERS = {peer.__name__: peer for peer in (slic, felzenszwalb)}

if __name__ == "__main__":
    name, scene, output, size = sys.argv[1:]
    with rasterio.open(scene) as source:
        bands, profile = source.read(), source.profile
    segments = PEERS[name](bands, int(size)).astype(np.uint32)
    with rasterio.open(
        output, "w", **profile | {"count": 1, "dtype": "uint32", "compress": "zstd", "zstd_level": 1}
    ) as target:
        target.write(segments, 1)
