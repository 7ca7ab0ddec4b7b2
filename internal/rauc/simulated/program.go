package simulated

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Program stands for a hook or a system handler.
type Program func(Call) Exit

// Call is how RAUC starts a program.
type Call struct {
	// Argument is the hook's one argument. A handler gets none.
	Argument string
	// Env holds RAUC's variables, as "NAME=value".
	Env    []string
	Bundle Bundle
	// Dir is where the bundle is mounted.
	Dir string
	// Orphaned reports whether the RAUC that made this call has since gone.
	Orphaned func() bool
}

// Exit is how a program ended.
type Exit struct {
	Code int
	// Stderr matters for install-check, whose last line RAUC quotes.
	Stderr string
}

func (e Exit) err() error {
	if e.Code == 0 {
		return nil
	}
	return fmt.Errorf("Child process exited with code %d", e.Code)
}

// Exec runs a real program, with env and RAUC's variables, and sends its output
// to log. A relative path is in the bundle: HookFile suits Config.Hook, with
// Bundle.Unpack as Config.Mount. The context's end kills it; a power cut does not.
func Exec(ctx context.Context, path string, env []string, log io.Writer) Program {
	return func(call Call) Exit {
		command := exec.CommandContext(ctx, path)
		if !filepath.IsAbs(path) {
			command = exec.CommandContext(ctx, filepath.Join(call.Dir, path))
		}
		if call.Argument != "" {
			command.Args = append(command.Args, call.Argument)
		}
		var output bytes.Buffer
		var stderr strings.Builder
		command.Dir, command.Env, command.Stdout, command.Stderr = "/", slices.Concat(env, call.Env), &output, &stderr
		if err := command.Run(); command.ProcessState == nil {
			return Exit{Code: 1, Stderr: err.Error()}
		}
		fmt.Fprint(log, output.String(), stderr.String())
		return Exit{Code: command.ProcessState.ExitCode(), Stderr: stderr.String()}
	}
}

func (i *install) mountPoint() string { return filepath.Join(i.device.config.MountPrefix, "bundle") }

func (i *install) imagePath(image Image) string {
	if image.Absent {
		return ""
	}
	return filepath.Join(i.mountPoint(), image.filename())
}

// run takes variables as pairs of a name, without "RAUC_", and a value.
func (i *install) run(program Program, argument string, variables ...string) Exit {
	if program == nil {
		return Exit{}
	}
	env := []string{"RAUC_MOUNT_PREFIX=" + i.device.config.MountPrefix}
	for pair := range slices.Chunk(variables, 2) {
		env = append(env, "RAUC_"+pair[0]+"="+pair[1])
	}
	return program(Call{Argument: argument, Env: env, Bundle: i.bundle, Dir: i.mountPoint(), Orphaned: func() bool { return !i.alive() }})
}

func (i *install) runInstallCheck() error {
	config := i.device.config
	variables := []string{
		"SYSTEM_COMPATIBLE", config.Compatible, "SYSTEM_VARIANT", config.Variant,
		"MF_COMPATIBLE", i.bundle.Manifest().Compatible, "MF_VERSION", i.bundle.Version,
	}
	if !config.Old {
		variables = append(variables, "MF_BUILD", i.bundle.Build)
	}
	const rejects = 10
	switch exit := i.run(config.Hook, "install-check", variables...); {
	case exit.Code >= rejects:
		lines := strings.Split(strings.TrimRight(exit.Stderr, "\n"), "\n")
		last := lines[len(lines)-1]
		if !config.Old {
			last = "'" + last + "'"
		}
		return fmt.Errorf("Bundle rejected: Hook returned: %s", last)
	case exit.Code != 0:
		return fmt.Errorf("Install-check hook failed: %w", exit.err())
	}
	return nil
}

func (i *install) runSlotHook(argument string, image Image) error {
	config, target := i.device.config, i.slot(image.Class, i.target)
	exit := i.run(config.Hook, argument,
		"SYSTEM_COMPATIBLE", config.Compatible, "SYSTEM_VARIANT", config.Variant,
		"SLOT_NAME", string(target.Name), "SLOT_STATE", string(target.State), "SLOT_CLASS", string(target.Class), "SLOT_TYPE", "raw",
		"SLOT_DEVICE", target.Device, "SLOT_BOOTNAME", i.target.bootname(), "SLOT_PARENT", string(target.Parent),
		"IMAGE_NAME", i.imagePath(image), "IMAGE_SIZE", strconv.Itoa(image.size()), "IMAGE_DIGEST", string(image.digest()), "IMAGE_CLASS", string(image.Class),
		"BUNDLE_MOUNT_POINT", i.mountPoint(), "BUNDLE_SPKI_HASHES", "simulated")
	if err := exit.err(); err != nil {
		return fmt.Errorf("failed to run slot hook: %w", err)
	}
	return nil
}

func (i *install) runHandler(handler Program) error {
	variables := []string{
		"SYSTEM_CONFIG", "/etc/rauc/system.conf", "CURRENT_BOOTNAME", i.device.booted.bootname(),
		"BUNDLE_MOUNT_POINT", i.mountPoint(), "UPDATE_SOURCE", i.mountPoint(),
	}
	if !i.device.config.Old {
		variables = append(variables, "SYSTEM_VARIANT", i.device.config.Variant, "TRANSACTION_ID", i.request.Transaction)
	}
	var all, targets []string
	for index, each := range i.snapshot().Slots {
		number := strconv.Itoa(index + 1)
		all = append(all, number)
		variables = append(variables,
			"SLOT_NAME_"+number, string(each.Name), "SLOT_CLASS_"+number, string(each.Class), "SLOT_TYPE_"+number, "raw",
			"SLOT_DEVICE_"+number, each.Device, "SLOT_BOOTNAME_"+number, each.Bootname, "SLOT_PARENT_"+number, string(each.Parent))
		if each.Name != i.target.slot(each.Class) {
			continue
		}
		targets = append(targets, number)
		for _, image := range i.images {
			if image.Class == each.Class {
				variables = append(variables,
					"IMAGE_NAME_"+number, image.filename(), "IMAGE_DIGEST_"+number, string(image.digest()), "IMAGE_CLASS_"+number, string(image.Class))
			}
		}
	}
	variables = append(variables, "SLOTS", strings.Join(all, " "), "TARGET_SLOTS", strings.Join(targets, " "))
	return i.run(handler, "", variables...).err()
}
