package main

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var (
	licenceName = regexp.MustCompile(`^(?i:LICEN[CS]E|COPYING|NOTICE)`)
	// noticeName is a file about other people's work, not all of which need be in the program.
	noticeName = regexp.MustCompile(`(?i)^NOTICE|(3RD|THIRD).?PARTY`)
)

type licenceFile struct {
	// name is its path in the module.
	name string
	text []byte
}

func (f licenceFile) isNotice() bool { return noticeName.MatchString(filepath.Base(f.name)) }

// readLicences returns the files in a module's root, and those on the way from there to each linked package.
func readLicences(root string, packageDirs []string) (files []licenceFile, err error) {
	dirs := map[string]bool{}
	for _, dir := range packageDirs {
		for ; len(dir) >= len(root); dir = filepath.Dir(dir) {
			dirs[dir] = true
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(dirs)) {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if entry.IsDir() || filepath.Ext(entry.Name()) == ".go" || !licenceName.MatchString(entry.Name()) {
				continue
			}
			path := filepath.Join(dir, entry.Name())
			text, err := os.ReadFile(path)
			if err != nil {
				return nil, err
			}
			files = append(files, licenceFile{strings.TrimPrefix(path, root+"/"), text})
		}
	}
	if !slices.ContainsFunc(files, func(file licenceFile) bool { return !file.isNotice() }) {
		return nil, errors.New("it has no licence file, so it cannot be shipped: use a module that has one")
	}
	return files, nil
}
