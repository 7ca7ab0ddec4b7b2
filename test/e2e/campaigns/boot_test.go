package campaigns_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pawl/test/rig"
	"pawl/test/rig/rigtest"
	"pawl/test/script"
)

// writeBootTable writes each scenario of testdata/boot once for each backend that it is for.
// Its first line is "# backends: all", or names them.
func writeBootTable(t *testing.T) (files []string) {
	dir := t.TempDir()
	templates, err := filepath.Glob("testdata/boot/*.txtar")
	rigtest.Must(t, err)
	for _, template := range templates {
		content, err := os.ReadFile(template)
		rigtest.Must(t, err)
		header, _, _ := strings.Cut(string(content), "\n")
		backends := strings.TrimPrefix(header, "# backends: ")
		if backends == "all" {
			backends = strings.Trim(fmt.Sprint(rig.Backends), "[]")
		}
		for backend := range strings.FieldsSeq(backends) {
			file := filepath.Join(dir, "boot_"+backend+"_"+filepath.Base(template))
			rigtest.Must(t, os.WriteFile(file, []byte(strings.ReplaceAll(string(content), "\nboard", "\nboard -backend "+backend)), 0o644))
			files = append(files, file)
		}
	}
	return files
}

func (b *bench) reads(negated bool, args []string) {
	script.Expect(b.ts, negated, args, 1)
	if args[0] == "failed" {
		script.Assert(b.ts, false, rigtest.Await(func() bool { return b.board.FailedReads() > 0 }), "nobody has read the bootloader")
		return
	}
	b.ts.Check(b.board.FailReads(args[0] == "fail"))
}
