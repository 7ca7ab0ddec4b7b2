package plan

import (
	"bytes"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"pawl/internal/rauc/bundle"
)

// What Linux lets a new program have. One string counts with its final NUL, and
// all of them get a quarter of the usual stack.
const (
	maxStringBytes = 128 << 10
	maxTotalBytes  = 2 << 20
)

// checkCommands finds the commands and requests that could never be started.
func (p *Plan) checkCommands(e Effect, found *Findings) {
	if _, err := p.Content(e); err != nil {
		found.fail(err)
	}
	for _, command := range e.Commands() {
		if len(command.Argv) > 0 {
			found.fail(p.checkProgram(e, command))
			found.fail(p.checkSize(e, command))
		}
	}
	if e.HTTP == nil {
		return
	}
	for _, name := range append(slices.Sorted(maps.Values(e.HTTP.HeaderFiles)), e.HTTP.CAFile, e.HTTP.CertFile, e.HTTP.KeyFile) {
		if local, isLocal := localPath(name); isLocal && name != "" && !p.hasFile(local) {
			found.fail(p.Errorf(e, "http", "%s is not in the plan's directory: add it, or give its absolute path on the device", name))
		}
	}
}

// localPath is a path inside the plan's directory. Any other is on the device,
// which cannot be seen from here.
func localPath(name string) (local string, isLocal bool) {
	local = path.Clean(strings.TrimPrefix(name, "${"+bundle.MountPoint+"}/"))
	return local, fs.ValidPath(local) && !strings.Contains(local, "${")
}

func (p *Plan) hasFile(name string) bool {
	info, err := fs.Stat(p.source.Files, name)
	return err == nil && !info.IsDir()
}

func (p *Plan) checkProgram(e Effect, command Command) error {
	const missing = "%s is not in the plan's directory: add it before the check, or correct its name"
	program := command.Argv[0]
	if script, isLocal := shellScript(command.Argv); isLocal && !p.hasFile(script) {
		return p.Errorf(e, command.Field, missing, command.Argv[1])
	}
	local, isLocal := localPath(program)
	if !isLocal {
		return nil
	}
	info, err := fs.Stat(p.source.Files, local)
	switch inPath := !strings.Contains(program, "/"); {
	case inPath && p.hasFile(local):
		return p.Errorf(e, command.Field, "%s is looked up in PATH, and not beside the plan: write ./%[1]s, or its absolute path on the device", program)
	case inPath && strings.Contains(program, " "):
		return p.Errorf(e, command.Field, "%q would be one program's name, since there is no shell: give each argument as a string of its own", program)
	case inPath:
		return nil
	case err != nil || info.IsDir():
		return p.Errorf(e, command.Field, missing, program)
	case info.Mode()&0o111 == 0:
		return p.Errorf(e, command.Field, "%s is not executable: chmod +x it", program)
	case p.hasWindowsInterpreterLine(local):
		return p.Errorf(e, command.Field, "%s has Windows line endings, so Linux cannot find its interpreter: save it with LF", program)
	}
	return nil
}

// shellScript is the local script of a command such as ["sh", "script"].
func shellScript(argv []string) (script string, isLocal bool) {
	isShell := slices.Contains([]string{"sh", "ash", "bash", "dash"}, path.Base(argv[0]))
	if !isShell || len(argv) < 2 || strings.IndexAny(argv[1], "-+") == 0 {
		return "", false
	}
	return localPath(argv[1])
}

func (p *Plan) hasWindowsInterpreterLine(name string) bool {
	const maxInterpreterLine = 256
	file, err := p.source.Files.Open(name)
	if err != nil {
		return false
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, maxInterpreterLine))
	line, _, _ := bytes.Cut(start, []byte("\n"))
	return bytes.HasPrefix(line, []byte("#!")) && bytes.HasSuffix(line, []byte("\r"))
}

// checkSize counts a command's strings with its inputs expanded, and other variables as empty.
func (p *Plan) checkSize(e Effect, command Command) error {
	const advice = "put it in a file, and list that in files"
	sizes, total := map[string]int64{}, int64(0)
	for _, input := range slices.Sorted(maps.Keys(e.Inputs)) {
		text, _ := inputText(e.Inputs[input])
		variable := InputVariable(input)
		sizes[variable] = expandedSize(text, nil)
		size := int64(len(variable+"=")) + sizes[variable]
		if total += size; size >= maxStringBytes {
			return p.Errorf(e, "inputs."+input, "has %d bytes with its name, and Linux gives a command no variable of 128 KiB: %s", size, advice)
		}
	}
	for i, argument := range command.Argv {
		size := expandedSize(argument, sizes)
		if total += size; size >= maxStringBytes {
			return p.Errorf(e, command.Field, "argument %d has %d bytes, and Linux gives a command no argument of 128 KiB: %s", i, size, advice)
		}
	}
	if total >= maxTotalBytes {
		return p.Errorf(e, command.Field, "has %d bytes with its inputs, and Linux gives a command less than 2 MiB: %s", total, advice)
	}
	return nil
}

func expandedSize(template string, sizes map[string]int64) (size int64) {
	rest := Expand(template, func(name string) string {
		size += sizes[name]
		return ""
	})
	return size + int64(len(rest))
}

func (p *Plan) checkVariables(e Effect, found *Findings) {
	for _, use := range e.Variables() {
		if !e.On.provides(use.Name) {
			found.fail(p.Errorf(e, use.Field, "${%s} is not set on %s", use.Name, e.On))
			return
		}
	}
}

// provides reports whether Pawl, or any version of RAUC, sets the variable at the point.
func (p Point) provides(variable string) bool {
	switch {
	case strings.HasPrefix(variable, "PAWL_"):
		return variable == KeyVariable || variable == DeviceVariable || strings.HasPrefix(variable, InputPrefix)
	case p.IsStage():
		return variable == bundle.SlotName || variable == bundle.ImageDigest
	}
	return p.Hook().Provides(variable)
}
