package main

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"debug/buildinfo"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path"
	"regexp"
	"runtime/debug"
	"strings"
)

// standardLibrary is the name by which lists of vulnerabilities know Go's own code.
const standardLibrary = "stdlib"

// boringCrypto is a stub without cgo. Its licence file is for a library that is then not linked.
const boringCrypto = "crypto/internal/boring"

// goRelease leaves out the experiments that follow it in a program's record.
var goRelease = regexp.MustCompile(`\d[\w.]*`)

type program struct {
	name     string
	sha256   [sha256.Size]byte
	settings []debug.BuildSetting
	// modules has Pawl, then Go, then the others by path.
	modules []*module
}

type module struct {
	debug.Module
	dir string
	// packageDirs are those of its packages that are linked, and imports the modules that these import.
	packageDirs []string
	imports     map[string]bool
	licences    []licenceFile
}

func (m *module) title() string {
	if m.Path == standardLibrary {
		return "Go"
	}
	return m.Path
}

// readProgram takes the modules from the program's own record, and their licences from their sources.
func readProgram(file string) (*program, error) {
	content, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	info, err := buildinfo.Read(bytes.NewReader(content))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	p := &program{name: path.Base(info.Path), sha256: sha256.Sum256(content), settings: info.Settings}
	linked := append([]*debug.Module{&info.Main, {Path: standardLibrary, Version: "v" + goRelease.FindString(info.GoVersion)}}, info.Deps...)
	for _, each := range linked {
		p.modules = append(p.modules, &module{Module: *each, imports: map[string]bool{}})
	}
	if err := p.findSources(info.Path); err != nil {
		return nil, err
	}
	for _, each := range p.modules {
		if each.licences, err = readLicences(each.dir, each.packageDirs); err != nil {
			return nil, fmt.Errorf("%s: %w", each.Path, err)
		}
	}
	return p, nil
}

// findSources fills in each module's directories and imports.
func (p *program) findSources(mainPackage string) error {
	listed, err := p.listPackages(mainPackage)
	if err != nil {
		return err
	}
	byPath, byPackage := map[string]*module{}, map[string]*module{}
	for _, each := range p.modules {
		byPath[each.Path] = each
	}
	// A package comes after all that it imports.
	for decoder := json.NewDecoder(bytes.NewReader(listed)); decoder.More(); {
		var found struct {
			ImportPath, Dir, Root string
			Imports               []string
			Module                struct{ Path, Dir, Version string }
		}
		if err := decoder.Decode(&found); err != nil {
			return err
		}
		owner := byPath[cmp.Or(found.Module.Path, standardLibrary)]
		// Neither Pawl nor Go has a version here.
		if owner == nil || (found.Module.Version != "" && found.Module.Version != owner.Version) {
			return fmt.Errorf("%s was not built with this checkout's %s: build it again", p.name, found.Module.Path)
		}
		byPackage[found.ImportPath] = owner
		owner.dir = cmp.Or(found.Module.Dir, found.Root)
		if !strings.HasPrefix(found.ImportPath, boringCrypto) {
			owner.packageDirs = append(owner.packageDirs, found.Dir)
		}
		for _, imported := range found.Imports {
			if other := byPackage[imported]; other != owner {
				owner.imports[other.Path] = true
			}
		}
	}
	return nil
}

// listPackages asks Go for the packages that were linked, which depend on the machine and the tags.
func (p *program) listPackages(mainPackage string) ([]byte, error) {
	list := exec.Command("go", "list", "-mod=readonly", "-deps", "-json=ImportPath,Dir,Root,Imports,Module")
	list.Env, list.Stderr = os.Environ(), os.Stderr
	for _, setting := range p.settings {
		switch setting.Key {
		case "GOOS", "GOARCH", "GOEXPERIMENT", "CGO_ENABLED":
			list.Env = append(list.Env, setting.Key+"="+setting.Value)
		case "-tags":
			list.Args = append(list.Args, "-tags="+setting.Value)
		}
	}
	list.Args = append(list.Args, mainPackage)
	return list.Output()
}
