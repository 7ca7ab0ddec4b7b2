package bundlefile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// The layout is that of squashfs 4.0, as the kernel's fs/squashfs/squashfs_fs.h has it.
const (
	squashfsMagic     = "hsqs"
	metadataBytes     = 8 << 10
	maxDataBlockBytes = 1 << 20
	// These bits are set in the length of a block that is not compressed.
	metadataIsRaw = 1 << 15
	dataIsRaw     = 1 << 24
	noFragment    = 1<<32 - 1

	basicDirectory, basicFile       = 1, 2
	extendedDirectory, extendedFile = 8, 9

	// maxMetadataBlocks bounds the search. It is enough for over 100,000 files beside the manifest.
	maxMetadataBlocks = 1024
)

type superblock struct {
	Magic                                        [4]byte
	_                                            [2]uint32
	BlockBytes, _                                uint32
	Compression, _, _, _, Major, _               uint16
	Root                                         uint64
	_                                            [3]uint64
	InodeTable, DirectoryTable, FragmentTable, _ int64
}

// squashfs reads one small file from the top of a filesystem. The first failure ends all reading, and leaves zeros.
type squashfs struct {
	superblock
	file           io.ReaderAt
	metadataBlocks int
	err            error
}

// extent is where a file's content lies: in whole blocks from start, and then perhaps in a shared one.
type extent struct {
	start                    int64
	size                     uint64
	fragment, fragmentOffset uint32
}

func readFromSquashfs(file *io.SectionReader, name string, limit uint64) ([]byte, error) {
	s := &squashfs{file: file}
	s.decode(io.NewSectionReader(file, 0, file.Size()), &s.superblock)
	if string(s.Magic[:]) != squashfsMagic || s.Major != 4 || s.BlockBytes < blockBytes || s.BlockBytes > maxDataBlockBytes {
		return nil, errors.New("it does not begin as one does")
	}
	inode, kind := s.inode(s.lookUp(name))
	where := s.extentOf(inode, kind)
	if where.size > limit {
		s.fail(fmt.Errorf("%s is over the limit of %d bytes", name, limit))
	}
	content := s.content(where, inode)
	return content, s.err
}

func (s *squashfs) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

func (s *squashfs) decode(from io.Reader, into any) {
	if s.err == nil {
		s.err = binary.Read(from, binary.LittleEndian, into)
	}
}

// inode opens one after the part that all kinds have. A reference is a block's place, and then 16 bits of offset in it.
func (s *squashfs) inode(reference uint64) (rest io.Reader, kind uint16) {
	var header struct {
		Kind uint16
		_    [14]byte
	}
	rest = s.metadata(s.InodeTable+int64(reference>>16), uint16(reference))
	s.decode(rest, &header)
	return rest, header.Kind
}

func (s *squashfs) topDirectory() *io.LimitedReader {
	var (
		block, size uint32
		offset      uint16
	)
	switch inode, kind := s.inode(s.Root); kind {
	case basicDirectory:
		var d struct {
			Block, _     uint32
			Size, Offset uint16
		}
		s.decode(inode, &d)
		block, size, offset = d.Block, uint32(d.Size), d.Offset
	case extendedDirectory:
		var d struct {
			_, Size, Block, _ uint32
			_, Offset         uint16
		}
		s.decode(inode, &d)
		block, size, offset = d.Block, d.Size, d.Offset
	default:
		s.fail(errors.New("it has no top directory"))
	}
	const dotAndDotDot = 3
	return &io.LimitedReader{R: s.metadata(s.DirectoryTable+int64(block), offset), N: int64(size) - dotAndDotDot}
}

// lookUp returns the reference of a name's inode.
func (s *squashfs) lookUp(name string) uint64 {
	const maxNameBytes = 256
	for listing := s.topDirectory(); listing.N > 0 && s.err == nil; {
		// Both a count and a name's length are stored as one less.
		var run struct{ Count, Block, _ uint32 }
		s.decode(listing, &run)
		for i := uint64(0); i <= uint64(run.Count) && s.err == nil; i++ {
			var entry struct{ Offset, _, _, NameBytes uint16 }
			s.decode(listing, &entry)
			found := make([]byte, min(int(entry.NameBytes)+1, maxNameBytes))
			if s.decode(listing, found); string(found) == name {
				return uint64(run.Block)<<16 | uint64(entry.Offset)
			}
		}
	}
	s.fail(fmt.Errorf("it has no %s", name))
	return 0
}

func (s *squashfs) extentOf(inode io.Reader, kind uint16) extent {
	switch kind {
	case basicFile:
		var f struct{ Start, Fragment, Offset, Size uint32 }
		s.decode(inode, &f)
		return extent{int64(f.Start), uint64(f.Size), f.Fragment, f.Offset}
	case extendedFile:
		var f struct {
			Start                  int64
			Size, _                uint64
			_, Fragment, Offset, _ uint32
		}
		s.decode(inode, &f)
		return extent{f.Start, f.Size, f.Fragment, f.Offset}
	}
	s.fail(errors.New("its manifest is not a regular file"))
	return extent{}
}

// content takes the rest of the inode, which lists the lengths of the blocks.
func (s *squashfs) content(where extent, lengths io.Reader) (content []byte) {
	for s.err == nil && uint64(len(content)) < where.size {
		wanted := min(where.size-uint64(len(content)), uint64(s.BlockBytes))
		var block []byte
		if wanted < uint64(s.BlockBytes) && where.fragment != noFragment {
			block = s.fragment(where.fragment)
			block = block[min(uint64(where.fragmentOffset), uint64(len(block))):]
		} else {
			var length uint32
			s.decode(lengths, &length)
			block = s.dataBlock(where.start, length)
			where.start += int64(length &^ dataIsRaw)
		}
		if uint64(len(block)) < wanted {
			s.fail(errors.New("a block of its manifest is too short"))
			return nil
		}
		content = append(content, block[:wanted]...)
	}
	return content
}

func (s *squashfs) fragment(index uint32) []byte {
	const entryBytes, perBlock, pointerBytes = 16, metadataBytes / 16, 8
	var (
		block int64
		entry struct {
			Start  int64
			Length uint32
		}
	)
	s.decode(s.bytesAt(s.FragmentTable+int64(index/perBlock)*pointerBytes, pointerBytes), &block)
	s.decode(s.metadata(block, uint16(index%perBlock*entryBytes)), &entry)
	return s.dataBlock(entry.Start, entry.Length)
}

func (s *squashfs) bytesAt(offset int64, length int) *bytes.Buffer {
	content, err := readAt(s.file, offset, length)
	s.fail(err)
	return bytes.NewBuffer(content)
}

func (s *squashfs) dataBlock(start int64, length uint32) []byte {
	return s.block(start, length&^dataIsRaw, length&dataIsRaw != 0, s.BlockBytes)
}

func (s *squashfs) block(start int64, length uint32, isRaw bool, limit uint32) []byte {
	if length == 0 || length > limit {
		s.fail(errors.New("a block has an impossible length"))
	}
	if s.err != nil {
		return nil
	}
	stored := s.bytesAt(start, int(length)).Bytes()
	if isRaw || s.err != nil {
		return stored
	}
	block, err := decompress(s.Compression, stored, int(limit))
	s.fail(err)
	return block
}

// metadata reads a table from an offset in one of its blocks, and on through those that follow.
func (s *squashfs) metadata(block int64, offset uint16) io.Reader {
	table := &metadataReader{fs: s, next: block}
	s.decode(table, make([]byte, offset))
	return table
}

type metadataReader struct {
	fs    *squashfs
	next  int64
	block []byte
}

func (r *metadataReader) Read(into []byte) (int, error) {
	const headerBytes = 2
	s := r.fs
	for len(r.block) == 0 && s.err == nil {
		if s.metadataBlocks++; s.metadataBlocks > maxMetadataBlocks {
			s.fail(errors.New("its top directory is too long"))
		}
		var header uint16
		s.decode(s.bytesAt(r.next, headerBytes), &header)
		length := header &^ metadataIsRaw
		r.block = s.block(r.next+headerBytes, uint32(length), header&metadataIsRaw != 0, metadataBytes)
		r.next += headerBytes + int64(length)
	}
	if s.err != nil {
		return 0, s.err
	}
	n := copy(into, r.block)
	r.block = r.block[n:]
	return n, nil
}
