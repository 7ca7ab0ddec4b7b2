package rig

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// Backend is one of RAUC's bootloader backends, with a bootloader to match.
type Backend string

// The backends. Only GRUB's tool is the real one: the others need firmware.
const (
	// UBoot boots by the rules of RAUC's example script. A slot has three tries, and
	// all get them back once all have run out.
	UBoot Backend = "uboot"
	// GRUB boots by the rules of RAUC's example script. A slot has one try, and reads
	// as bad from its boot until it is marked good.
	GRUB Backend = "grub"
	// EFI activates a slot with BootNext. Marking one good puts it first in BootOrder.
	EFI Backend = "efi"
	// EFIOrder is EFI with efi-use-bootnext=false, which activates through BootOrder.
	EFIOrder Backend = "efi-order"
	// Barebox has priorities, and three tries that the bootloader never gives back.
	Barebox Backend = "barebox"
	// TryOnce is a custom backend. An activation sets a flag for one boot, which no
	// read shows and PowerCut clears. Marking a slot good makes it the default.
	TryOnce Backend = "try-once"
)

// Backends lists them all.
var Backends = []Backend{UBoot, GRUB, EFI, EFIOrder, Barebox, TryOnce}

const bootTries = 3

// variables are what a bootloader shares with its tool.
type variables map[string]string

func (v variables) number(name string) int {
	value, _ := strconv.Atoi(v[name]) // An unset one is zero.
	return value
}

func (v variables) setNumber(name string, value int) { v[name] = strconv.Itoa(value) }

// firmware is the part of a bootloader that runs before the kernel. It knows slots
// by their bootnames.
type firmware interface {
	// settings are for the [system] section of system.conf.
	settings() string
	// factory is a state in which the given slots boot, in that order.
	factory(bootnames []string) variables
	// queue lists the slots that have a try, in the order that they would get it.
	queue(v variables) []string
	// tries is how often a slot in the queue would start before the next one does.
	tries(v variables, bootname string) int
	// boot chooses a slot, or "" if there is none, and records what it has to.
	boot(v variables) string
}

var firmwares = map[Backend]firmware{
	UBoot: uboot{}, GRUB: grub{}, EFI: efi{useBootNext: true}, EFIOrder: efi{}, Barebox: barebox{}, TryOnce: tryOnce{},
}

func first(bootnames []string) string { return append(bootnames, "")[0] }

type uboot struct{}

func (uboot) settings() string { return "bootloader=uboot" }

func (uboot) factory(bootnames []string) variables {
	v := variables{"BOOT_ORDER": strings.Join(bootnames, " "), "BOOT_" + rescueBootname + "_LEFT": "0"}
	for _, each := range bootnames {
		v.setNumber("BOOT_"+each+"_LEFT", bootTries)
	}
	return v
}

func (uboot) tries(v variables, bootname string) int { return v.number("BOOT_" + bootname + "_LEFT") }

func (u uboot) queue(v variables) []string {
	return slices.DeleteFunc(strings.Fields(v["BOOT_ORDER"]), func(each string) bool { return u.tries(v, each) == 0 })
}

func (u uboot) boot(v variables) string {
	if len(u.queue(v)) == 0 {
		for _, each := range bootnames {
			v.setNumber("BOOT_"+each+"_LEFT", bootTries)
		}
	}
	chosen := first(u.queue(v))
	if chosen != "" {
		v.setNumber("BOOT_"+chosen+"_LEFT", u.tries(v, chosen)-1)
	}
	return chosen
}

type grub struct{}

func (grub) settings() string { return "bootloader=grub\ngrubenv=" + grubenv }

func (grub) factory(bootnames []string) variables {
	v := variables{"ORDER": strings.Join(bootnames, " "), rescueBootname + "_OK": "0", rescueBootname + "_TRY": "0"}
	for _, each := range bootnames {
		v[each+"_OK"], v[each+"_TRY"] = "1", "0"
	}
	return v
}

func (grub) tries(v variables, bootname string) int {
	if v[bootname+"_OK"] == "1" && v[bootname+"_TRY"] == "0" {
		return 1
	}
	return 0
}

func (g grub) queue(v variables) []string {
	return slices.DeleteFunc(strings.Fields(v["ORDER"]), func(each string) bool { return g.tries(v, each) == 0 })
}

// boot gives the tries back when it finds no slot, but only for the boot after this one.
func (g grub) boot(v variables) string {
	order, chosen := strings.Fields(v["ORDER"]), first(g.queue(v))
	for _, each := range order {
		if v[each+"_TRY"] = "1"; each == chosen {
			return chosen
		}
	}
	for _, each := range order {
		if v[each+"_OK"] == "1" {
			v[each+"_TRY"] = "0"
		}
	}
	return ""
}

type efi struct{ useBootNext bool }

const efiShell = "0000"

func (e efi) settings() string {
	return "bootloader=efi\nefi-use-bootnext=" + strconv.FormatBool(e.useBootNext)
}

func (efi) factory(bootnames []string) variables {
	return variables{"BootOrder": "000" + strings.Join(bootnames, ",000") + "," + efiShell, "BootNext": ""}
}

func (efi) tries(variables, string) int { return 1 }

func (efi) queue(v variables) (queue []string) {
	for number := range strings.SplitSeq(v["BootNext"]+","+v["BootOrder"], ",") {
		if bootname := strings.TrimLeft(number, "0"); bootname != "" && !slices.Contains(queue, bootname) {
			queue = append(queue, bootname)
		}
	}
	return queue
}

func (e efi) boot(v variables) string {
	chosen := first(e.queue(v))
	v["BootNext"] = ""
	return chosen
}

type barebox struct{}

func (barebox) settings() string { return "bootloader=barebox" }

func (barebox) factory(bootnames []string) variables {
	v := variables{rescueBootname + "_priority": "0", rescueBootname + "_remaining_attempts": "0"}
	for i, each := range bootnames {
		v.setNumber(each+"_priority", 20/(i+1))
		v.setNumber(each+"_remaining_attempts", bootTries)
	}
	return v
}

func (barebox) tries(v variables, bootname string) int {
	return v.number(bootname + "_remaining_attempts")
}

func (b barebox) queue(v variables) []string {
	priority := func(bootname string) int { return v.number(bootname + "_priority") }
	queue := slices.DeleteFunc(append(slices.Clone(bootnames), rescueBootname), func(each string) bool {
		return priority(each) == 0 || b.tries(v, each) == 0
	})
	slices.SortStableFunc(queue, func(one, other string) int { return cmp.Compare(priority(other), priority(one)) })
	return queue
}

func (b barebox) boot(v variables) string {
	chosen := first(b.queue(v))
	if chosen != "" {
		v.setNumber(chosen+"_remaining_attempts", b.tries(v, chosen)-1)
	}
	return chosen
}

type tryOnce struct{}

func (tryOnce) settings() string { return "bootloader=custom" }

func (tryOnce) factory(bootnames []string) variables {
	return variables{"DEFAULT": bootnames[0], "TRY": "", "STARTED": ""}
}

func (tryOnce) tries(variables, string) int { return 1 }

func (tryOnce) queue(v variables) []string {
	return slices.Compact(strings.Fields(v["TRY"] + " " + v["DEFAULT"]))
}

func (t tryOnce) boot(v variables) string {
	v["STARTED"], v["TRY"] = first(t.queue(v)), ""
	return v["STARTED"]
}
