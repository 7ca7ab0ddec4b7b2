package bundlefile

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"strconv"

	"pawl/internal/rauc/keyfile"
)

const (
	blockBytes     = 4096
	hashesPerBlock = blockBytes / sha256.Size
	saltBytes      = 32
)

var errChanged = errors.New("its content does not have the hashes that were signed")

// checkHashTree checks every block of the payload as dm-verity would. The tree follows
// the data, top level first, and the manifest has the hash of its one top block.
func checkHashTree(payload *io.SectionReader, format keyfile.Group) error {
	root, rootErr := hex.DecodeString(format.String("verity-hash"))
	salt, saltErr := hex.DecodeString(format.String("verity-salt"))
	treeBytes, sizeErr := strconv.ParseUint(format.String("verity-size"), 10, 63)
	if errors.Join(rootErr, saltErr, sizeErr) != nil || len(salt) != saltBytes {
		return errors.New("its manifest lacks a valid verity-hash, verity-salt or verity-size")
	}
	dataBytes := payload.Size() - int64(treeBytes)
	if dataBytes <= 0 || dataBytes%blockBytes != 0 {
		return errors.New("its content does not have the length that was signed")
	}
	level, end := io.NewSectionReader(payload, 0, dataBytes), payload.Size()
	for level.Size() > blockBytes {
		length := (level.Size()/blockBytes + hashesPerBlock - 1) / hashesPerBlock * blockBytes
		if end -= length; end < dataBytes || !hasHashes(level, salt, io.NewSectionReader(payload, end, length)) {
			return errChanged
		}
		level = io.NewSectionReader(payload, end, length)
	}
	if !hasHashes(level, salt, bytes.NewReader(root)) {
		return errChanged
	}
	return nil
}

// hasHashes reports whether hashes begins with the salted hash of each block.
func hasHashes(level *io.SectionReader, salt []byte, hashes io.Reader) bool {
	blocks, wanted := bufio.NewReaderSize(level, 64*blockBytes), bufio.NewReader(hashes)
	salted := append(bytes.Clone(salt), make([]byte, blockBytes)...)
	var want [sha256.Size]byte
	for range level.Size() / blockBytes {
		_, blockErr := io.ReadFull(blocks, salted[len(salt):])
		_, hashErr := io.ReadFull(wanted, want[:])
		if blockErr != nil || hashErr != nil || sha256.Sum256(salted) != want {
			return false
		}
	}
	return true
}
