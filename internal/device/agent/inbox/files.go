package inbox

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"strings"
	"time"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

const (
	// maxStatements bounds the files that one directory can make the device open.
	// Those that an export has named for another device do not count.
	maxStatements = 10_000
	// timeGrain is more than a filesystem rounds a time by. Within it, a file can change and look the same.
	timeGrain = 3 * time.Second
)

// statementFile is what a statement file claims. Nothing in it is verified.
type statementFile struct {
	path    string
	content digest.SHA256
	kind    statement.Kind
	address statement.Address
	// signed, generation and artifact are an intent's.
	signed     digest.SHA256
	generation statement.Generation
	artifact   statement.Artifact
	// siblings are the other files of its directory.
	siblings []file
}

type file struct {
	path     string
	size     int64
	modified time.Time
}

// priority orders the files so that each finds the device ready for it.
func (s *statementFile) priority(current statement.Domain) int {
	order := []statement.Kind{
		statement.KindHandover, statement.KindReconcile, statement.KindLedger, statement.KindResolution,
		statement.KindAssumptions, statement.KindRedo, statement.KindIntent, statement.KindGrant,
	}
	if i := slices.Index(order, s.kind); i >= 0 && s.address.Domain == current {
		return i
	}
	return len(order)
}

// folder is one directory as it was last read.
type folder struct {
	// listing stands for the device's id with the names, sizes and times of the files.
	listing digest.SHA256
	// statements leaves out those for other devices, which forOthers counts.
	statements []*statementFile
	forOthers  int
	err        error
}

// refresh opens no file unless the directory has changed. id is empty on a device that has lost it.
func (f *folder) refresh(dir string, id statement.DeviceID) {
	found, err := listDir(dir, id)
	listing := found.digest(id)
	if listing != "" && listing == f.listing && err == nil {
		return
	}
	*f = folder{listing: listing, forOthers: found.forOthers}
	if count := len(found.statements); count > maxStatements {
		sort.SliceStable(found.statements, func(i, j int) bool { return found.statements[i].modified.After(found.statements[j].modified) })
		found.statements = found.statements[:maxStatements]
		f.err = reason.InboxFault.Because("%s has %d statements, and only the newest %d are read", dir, count, maxStatements).Then("delete the old ones")
	}
	for _, each := range found.statements {
		content, readErr := readStatement(each.path)
		parsed := parseStatement(content)
		switch scope := parsed.address.Scope.Devices; {
		case errors.Is(readErr, fs.ErrNotExist), protocol.IsReportFile(content):
		case readErr != nil:
			err = cmp.Or(err, readErr)
		case id != "" && len(scope) > 0 && !slices.Contains(scope, id):
			f.forOthers++
		default:
			parsed.path, parsed.siblings, parsed.address.Scope = each.path, found.others, statement.Scope{}
			f.statements = append(f.statements, parsed)
		}
	}
	if err != nil {
		f.listing, f.err = "", reason.InboxFault.Because("the inbox is not read in full: %v", err)
	}
}

// listed is a directory's files, but for reports and the statements that are named for other devices.
type listed struct {
	statements, others []file
	forOthers          int
}

func listDir(dir string, id statement.DeviceID) (found listed, err error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return found, nil
	}
	own := protocol.DeviceTag(id)
	for _, entry := range entries {
		name := entry.Name()
		if tag := protocol.TagOfFile(name); tag != "" && tag != own && id != "" {
			found.forOthers++
			continue
		}
		// Hidden files are copies in progress, or what macOS leaves on a stick.
		if strings.HasPrefix(name, ".") || strings.HasSuffix(name, protocol.ReportSuffix) {
			continue
		}
		switch each, usable := statFile(filepath.Join(dir, name)); {
		case !usable:
		case strings.EqualFold(filepath.Ext(name), ".jws"):
			found.statements = append(found.statements, each)
		default:
			found.others = append(found.others, each)
		}
	}
	return found, err
}

// statFile takes only a regular file with content. Opening a pipe would wait for ever.
func statFile(path string) (found file, usable bool) {
	info, err := os.Stat(path)
	if err != nil {
		return found, false
	}
	return file{path, info.Size(), info.ModTime()}, info.Mode().IsRegular() && info.Size() > 0
}

// digest is empty while a statement is so new that its next change might not show.
func (l listed) digest(id statement.DeviceID) digest.SHA256 {
	sum := sha256.New()
	_, _ = fmt.Fprintln(sum, id, l.forOthers) // A hash takes every write.
	for i, each := range slices.Concat(l.statements, l.others) {
		if i < len(l.statements) && time.Since(each.modified).Abs() < timeGrain {
			return ""
		}
		_, _ = fmt.Fprintln(sum, each.path, each.size, each.modified.UnixNano())
	}
	return digest.Sum(sum)
}

func readStatement(path string) ([]byte, error) {
	source, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	return io.ReadAll(io.LimitReader(source, statement.MaxFileBytes+1))
}

func parseStatement(content []byte) *statementFile {
	s := &statementFile{content: digest.Of(content)}
	// What cannot be read here is submitted all the same, and refused with a reason.
	if signed, err := statement.Parse(content); err == nil {
		s.kind = signed.Kind
		s.address, _ = signed.Address()
		decoded, _ := signed.Decode()
		intent, _ := decoded.(statement.Intent)
		s.signed, s.generation, s.artifact = signed.Digest(), intent.Generation, intent.Artifact
	}
	return s
}
