package inbox

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"pawl/internal/device/campaign"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/statement"
)

// maxStatements bounds the work that one directory can cause.
const maxStatements = 1000

// statementFile is a statement file, with what it claims. Nothing in it is verified.
type statementFile struct {
	content []byte
	kind    statement.Kind
	domain  statement.Domain
	intent  statement.Intent
	notes   *protocol.Notes
	// siblings are the other files of its directory.
	siblings []file
}

type file struct {
	path     string
	size     int64
	modified time.Time
}

// priority orders the files so that each finds the device ready for it.
func (s statementFile) priority(current statement.Domain) int {
	order := []statement.Kind{statement.KindHandover, statement.KindReconcile, statement.KindLedger, statement.KindResolution, statement.KindIntent, statement.KindGrant}
	if s.domain != current {
		return len(order)
	}
	return slices.Index(order, s.kind)
}

func readDirs(dirs []string) ([]statementFile, error) {
	var (
		files []statementFile
		errs  []error
	)
	for _, dir := range dirs {
		statements, others, err := listDir(dir)
		errs = append(errs, err)
		for _, found := range statements {
			parsed, err := readStatement(found.path)
			if errs = append(errs, err); err == nil {
				parsed.siblings, parsed.notes = others, notesIn(dir, parsed.intent)
				files = append(files, parsed)
			}
		}
	}
	return files, errors.Join(errs...)
}

func listDir(dir string) (statements, others []file, err error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, nil
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		// Hidden files are copies in progress, or what macOS leaves on a stick.
		info, statErr := os.Stat(path)
		if statErr != nil || !info.Mode().IsRegular() || info.Size() == 0 || strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		if found := (file{path, info.Size(), info.ModTime()}); strings.EqualFold(filepath.Ext(path), ".jws") {
			statements = append(statements, found)
		} else {
			others = append(others, found)
		}
	}
	if len(statements) > maxStatements {
		return nil, nil, fmt.Errorf("%s has %d statements, and the limit is %d; none is read", dir, len(statements), maxStatements)
	}
	return statements, others, err
}

func readStatement(path string) (statementFile, error) {
	source, err := os.Open(path)
	if err != nil {
		return statementFile{}, err
	}
	defer source.Close()
	content, err := io.ReadAll(io.LimitReader(source, statement.MaxFileBytes+1))
	return parseStatement(content), err
}

func parseStatement(content []byte) statementFile {
	s := statementFile{content: content}
	// What cannot be read here is submitted all the same, and refused with a reason.
	if signed, err := statement.Parse(s.content); err == nil {
		address, _ := signed.Address()
		decoded, _ := signed.Decode()
		s.kind, s.domain = signed.Kind, address.Domain
		s.intent, _ = decoded.(statement.Intent)
	}
	return s
}

// bundleFinder matches intents to files by content, so names do not matter.
type bundleFinder struct {
	digests map[file]digest.SHA256
}

// find returns the path of the statement's bundle, or "". One file of the right
// size needs no hashing here, since the cache verifies its copy, unless it
// would displace the location that the desired bundle already has.
func (b *bundleFinder) find(s statementFile, desired campaign.Desired) string {
	artifact := s.intent.Artifact
	candidates := slices.DeleteFunc(slices.Clone(s.siblings), func(f file) bool { return f.size != artifact.Size })
	for _, candidate := range candidates {
		displaces := desired.Artifact.SHA256 == artifact.SHA256 && desired.Location != "" && desired.Location != candidate.path
		needsNoHash := len(candidates) == 1 && !displaces
		if needsNoHash || b.digest(candidate) == artifact.SHA256 {
			return candidate.path
		}
	}
	return ""
}

func (b *bundleFinder) digest(f file) digest.SHA256 {
	if known, ok := b.digests[f]; ok {
		return known
	}
	source, err := os.Open(f.path)
	if err != nil {
		return ""
	}
	defer source.Close()
	sum := sha256.New()
	if _, err := io.Copy(sum, source); err != nil {
		return ""
	}
	if b.digests == nil {
		b.digests = map[file]digest.SHA256{}
	}
	b.digests[f] = digest.Sum(sum)
	return b.digests[f]
}
