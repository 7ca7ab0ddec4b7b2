package plan

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"pawl/internal/platform/tomlfile"
	"pawl/internal/wire/reason"
)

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
	content, err := s.content()
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if err != nil {
		return nil, reason.BadPlan.Because("%s cannot be read: %v", s.path(), err)
	}
	plan := &Plan{source: s}
	if plan.file, err = tomlfile.Decode(s.path(), content, plan); err == nil {
		err = plan.validate()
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

func (s Source) content() ([]byte, error) {
	file, err := s.Files.Open(s.Name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, MaxBytes+1))
	if len(content) > MaxBytes {
		return nil, errors.New("it is larger than the limit of 1 MiB")
	}
	return content, err
}

// Source says where the plan lies.
func (p *Plan) Source() Source { return p.source }
