// Command screen stands for a product's display. It shows how an update stands, and
// approves the one that it has shown when Enter is pressed. Run it in the group pawl.
package main

import (
	"bufio"
	"fmt"
	"log"
	"os"

	"github.com/godbus/dbus/v5"
)

const name, path = "org.pawl.Agent1", "/org/pawl/Agent1"

func main() {
	bus, err := dbus.ConnectSystemBus()
	check(err)
	// Subscribe first, so that no change slips in before the first look. The agent may also come and go.
	check(bus.AddMatchSignal(dbus.WithMatchSender(name)))
	check(bus.AddMatchSignal(dbus.WithMatchMember("NameOwnerChanged"), dbus.WithMatchArg(0, name)))
	signals, enter := make(chan *dbus.Signal, 16), make(chan bool)
	bus.Signal(signals)
	go func() {
		for keys := bufio.NewScanner(os.Stdin); keys.Scan(); {
			enter <- true
		}
	}()

	agent := bus.Object(name, path)
	for shown := show(agent); ; {
		select {
		case signal, connected := <-signals:
			switch {
			case !connected:
				log.Fatal("the bus has gone")
			case signal.Name == name+".Rebooting":
				fmt.Println("Restarting:", signal.Body[0])
			default:
				shown = show(agent)
			}
		case <-enter:
			// If another update has come since, the agent refuses.
			if err := agent.Call(name+".Approve", 0, shown).Err; err != nil {
				fmt.Println("Not approved:", err)
			}
		}
	}
}

// show returns the generation that it has shown.
func show(agent dbus.BusObject) uint64 {
	var p map[string]any
	if err := agent.Call("org.freedesktop.DBus.Properties.GetAll", 0, name).Store(&p); err != nil {
		fmt.Println("No updates:", err)
		return 0
	}
	fmt.Printf("%s %s: %d%% downloaded, %d%% installed\n", p["Phase"], p["Version"], p["DownloadPercent"], p["InstallPercent"])
	if p["HoldCode"] == "awaiting-approval" {
		fmt.Printf("%s\nPress Enter to install %s.\n", p["Notes"], p["Version"])
	} else if p["HoldCode"] != "" {
		fmt.Println("Waiting:", p["HoldReason"])
	}
	generation, _ := p["Generation"].(uint64)
	return generation
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
