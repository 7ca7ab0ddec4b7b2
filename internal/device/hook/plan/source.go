package plan

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"pawl/internal/platform/smallfile"
	"pawl/internal/platform/tomlfile"
	"pawl/internal/wire/reason"
)

// errEmpty is for a file that a build has cut off or never filled.
var errEmpty = errors.New("it is empty, so the effects that it should have would be skipped: restore them, or write effect = [] if there are none")

// Source is where a plan lies.
type Source struct {
	// Dir is where the plan's commands run.
	Dir string
	// Files holds what Dir holds.
	Files fs.FS
	// Name is the plan's file in Files.
	Name string
}

// InDir is the plan of the bundle, or the bundle's source, in a directory.
func InDir(dir string) Source { return AtPath(filepath.Join(dir, FileName)) }

// AtPath is the plan in a file.
func AtPath(path string) Source {
	return Source{Dir: filepath.Dir(path), Files: os.DirFS(filepath.Dir(path)), Name: filepath.Base(path)}
}

func (s Source) path() string { return filepath.Join(s.Dir, s.Name) }

// Read reads and validates the plan.
func (s Source) Read() (*Plan, error) {
	content, err := smallfile.ReadFS(s.Files, s.Name, smallfile.Document)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	} else if err == nil && len(bytes.Trim(content, "\uFEFF \t\r\n")) == 0 {
		err = errEmpty
	}
	if err != nil {
		return nil, reason.BadPlan.Because("%s cannot be read: %v", s.path(), err)
	}
	plan := &Plan{source: s}
	if plan.file, err = tomlfile.Decode(s.path(), content, plan); err == nil {
		err = cmp.Or(plan.file.Slip(tomlfile.Overridden), plan.validate())
	}
	if err != nil {
		return nil, reason.BadPlan.Because("%v", err)
	}
	return plan, nil
}

// ReadStages reads a root filesystem's plan, which is empty if there is no file.
func ReadStages(path string) (*Plan, error) {
	source := AtPath(path)
	if _, err := fs.Stat(source.Files, source.Name); errors.Is(err, fs.ErrNotExist) {
		return &Plan{source: source}, nil
	}
	return source.Read()
}

// Source says where the plan lies.
func (p *Plan) Source() Source { return p.source }
