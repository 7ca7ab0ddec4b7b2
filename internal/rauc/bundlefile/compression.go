package bundlefile

import (
	"bytes"
	"compress/zlib"
	"fmt"
	"io"

	"github.com/anchore/go-lzo"
	"github.com/klauspost/compress/zstd"
	"github.com/mikelolasagasti/xz" // Unlike that beside lzma, it has the filters of mksquashfs -Xbcj.
	"github.com/pierrec/lz4/v4"
	"github.com/ulikunitz/xz/lzma"
)

// The compressions of squashfs.
const (
	withGzip = iota + 1
	withLZMA
	withLZO
	withXZ
	withLZ4
	withZstd
)

// maxWindowBytes bounds the memory that a block can ask for. mksquashfs needs an eighth of it.
const maxWindowBytes = 8 * maxDataBlockBytes

// decompress returns at most limit bytes.
func decompress(compression uint16, stored []byte, limit int) ([]byte, error) {
	switch compression {
	case withLZO:
		return intoBlock(lzo.Decompress, stored, limit)
	case withLZ4:
		return intoBlock(lz4.UncompressBlock, stored, limit)
	}
	stream, err := openStream(compression, bytes.NewReader(stored))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(stream, int64(limit)))
}

func intoBlock(unpack func(stored, block []byte) (int, error), stored []byte, limit int) ([]byte, error) {
	block := make([]byte, limit)
	n, err := unpack(stored, block)
	if err != nil {
		return nil, err
	}
	return block[:n], nil
}

func openStream(compression uint16, stored io.Reader) (io.Reader, error) {
	switch compression {
	case withGzip:
		return zlib.NewReader(stored)
	case withLZMA:
		return lzma.ReaderConfig{DictCap: maxWindowBytes}.NewReader(stored)
	case withXZ:
		return xz.NewReader(stored, maxWindowBytes)
	case withZstd:
		// With no concurrency it starts no goroutine, and so needs no Close.
		return zstd.NewReader(stored, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxWindowBytes))
	}
	return nil, fmt.Errorf("it has the unknown compression %d", compression)
}
