package simulated

import (
	"errors"
	"fmt"
	"slices"

	"pawl/internal/rauc"
	"pawl/internal/wire/slot"
)

// install is one run through a bundle, in RAUC's order.
type install struct {
	*service
	from    *Client
	request rauc.Request
	target  side
	bundle  Bundle
	// images are the bundle's for this device's variant.
	images []Image

	steps    []step
	taken    int
	stepping bool
}

func newInstall(s *service, from *Client, request rauc.Request) *install {
	started := &install{service: s, from: from, request: request, target: s.spare()}
	started.add("verify", started.verify, nil)
	s.progress = rauc.Progress{Step: "Installing"}
	return started
}

func (i *install) add(point Point, do func() error, failed func(error) error) {
	i.steps = append(i.steps, step{point, do, failed})
}

func (i *install) alive() bool { return i.device.service == i.service && i.install == i }

func (i *install) complete(err error) {
	completion := rauc.Completion{Succeeded: err == nil}
	i.progress = rauc.Progress{Percent: 100, Step: "Installing done."}
	if err != nil {
		completion.Error, i.progress.Step = err.Error(), "Installing failed."
	}
	i.install, i.lastError = nil, completion.Error
	if i.from != nil && !i.from.closed {
		i.from.completions[i.request.Transaction] = completion
	}
	i.device.notifyClients()
}

func (i *install) verify() (err error) {
	config := i.device.config
	if i.bundle, err = config.Open(i.request.Location); err != nil {
		return err
	}
	if wanted, found := i.request.ManifestHash, i.bundle.ManifestHash(); wanted != "" && !i.bundle.Verity {
		return errors.New("Refusing to install plain bundle when using require-manifest-hash")
	} else if wanted != "" && wanted != found {
		return fmt.Errorf("Refusing to install bundle with unexpected hash (expected %s, got %s)", wanted, found)
	}
	if config.Mount != nil {
		if err := config.Mount(i.bundle, i.mountPoint()); err != nil {
			return fmt.Errorf("Failed mounting bundle: %w", err)
		}
	}
	i.images = i.bundle.imagesFor(config.Variant)
	i.plan()
	return nil
}

func (i *install) plan() {
	config := i.device.config
	i.add("pre-install-handler", func() error { return i.runHandler(config.PreInstall) }, prefixed("Pre-install handler error"))
	i.add("checks", i.check, nil)
	if i.bundle.InstallCheck {
		i.add(InInstallCheck, pass, prefixed("Install-check hook failed"))
	}
	boots := slices.ContainsFunc(i.images, func(image Image) bool { return image.Class == "rootfs" })
	if boots {
		i.add(BeforeFirstImage, func() error { return i.write(rauc.MarkBad, i.target) }, prefixed("Installation error: Failed marking slot non-bootable"))
	}
	for _, image := range i.images {
		i.planImage(image)
	}
	if boots && !config.NoActivate {
		failed := prefixed("Installation error: Failed marking slot bootable")
		i.add(BeforeActivation, func() error { return i.write(rauc.MarkActive, i.target) }, failed)
		i.add(AfterActivation, always(func() { i.countActivation(i.target.slot("rootfs")) }), failed)
	}
	i.add("post-install-handler", func() error { return i.runHandler(config.PostInstall) }, prefixed("Post-install handler error"))
}

func (i *install) check() error {
	if wanted, found := i.device.config.Compatible, i.bundle.Manifest().Compatible; i.bundle.InstallCheck {
		if err := i.runInstallCheck(); err != nil {
			return err
		}
	} else if wanted != found {
		return fmt.Errorf("Compatible mismatch: Expected '%s' but bundle manifest has '%s'", wanted, found)
	}
	for _, image := range i.images {
		if !slices.Contains(classes, image.Class) {
			return fmt.Errorf("Installation error: No target slot for class %s", image.Class)
		}
	}
	return nil
}

func (i *install) planImage(image Image) {
	name, old := i.target.slot(image.Class), i.device.config.Old
	at := func(what string) Point { return Point(what + "-" + string(image.Class)) }
	// Nothing else can change the record between now and the image's turn.
	known := i.records[name]
	takenAsWhole := old || known.status == slot.OK
	if i.device.config.SkipSame && known.image == image.digest() && takenAsWhole {
		if !old {
			i.add(at("skip"), always(func() { i.recordWrite(image, slot.OK) }), nil)
		}
		return
	}
	failed := func(err error) error {
		if !old {
			i.recordWrite(image, slot.Failed)
		}
		return fmt.Errorf("Installation error: Failed updating slot %s: %w", name, err)
	}
	hook := func(hookName string) {
		if slices.Contains(image.Hooks, hookName) {
			i.add(at("before-slot-"+hookName), func() error { return i.runSlotHook("slot-"+hookName, image) }, failed)
			i.add(at("slot-"+hookName), pass, failed)
		}
	}
	write := func(content string) func() error { return always(func() { i.device.content[name] = content }) }

	i.add(at("begin"), always(func() { i.markPending(name) }), nil)
	if slices.Contains(image.Hooks, "install") {
		hook("install")
	} else {
		midWrite := at(string(MidWrite))
		if image.Class == "rootfs" {
			midWrite = MidWrite
		}
		hook("pre-install")
		i.add(at("write"), write(HalfWritten), failed)
		i.add(midWrite, write(image.Content), failed)
		hook("post-install")
	}
	i.add(at("record"), always(func() { i.recordWrite(image, slot.OK) }), nil)
}

// markPending notes a write that has begun. 1.8 keeps the old digest, and saves
// the note only if it happens to save the file for another reason.
func (i *install) markPending(name slot.Name) {
	known := i.records[name]
	known.status = slot.Pending
	if !i.device.config.Old {
		known.image = ""
		defer i.save()
	}
	i.records[name] = known
}

func (i *install) recordWrite(image Image, status slot.Status) {
	name := i.target.slot(image.Class)
	known := i.records[name]
	known.status, known.image, known.version = status, image.digest(), i.bundle.Version
	known.installs++
	known.writtenIn = i.device.started
	known.rewritten = !i.device.config.Old
	i.records[name] = known
	i.save()
}

func pass() error { return nil }

func always(do func()) func() error {
	return func() error {
		do()
		return nil
	}
}

func prefixed(prefix string) func(error) error {
	return func(err error) error { return fmt.Errorf("%s: %w", prefix, err) }
}
