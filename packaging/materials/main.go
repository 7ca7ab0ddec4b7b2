// Command materials says what a built program is made of. It writes the program's bill of
// materials beside it, in CycloneDX's JSON, and prints the texts of all licences in it.
// It runs in the checkout from which the program was built.
package main

import (
	"bytes"
	"fmt"
	"log"
	"os"
	"strconv"
	"time"

	"github.com/CycloneDX/cyclonedx-go"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: materials PROGRAM VERSION")
	}
	if err := describe(os.Args[1], os.Args[2]); err != nil {
		log.Fatal("materials: ", err)
	}
}

func describe(path, version string) error {
	epoch, err := strconv.ParseInt(os.Getenv("SOURCE_DATE_EPOCH"), 10, 64)
	if err != nil {
		return fmt.Errorf("SOURCE_DATE_EPOCH must be the release's time in seconds: %w", err)
	}
	built, err := readProgram(path)
	if err != nil {
		return err
	}
	var bill, texts bytes.Buffer
	encoder := cyclonedx.NewBOMEncoder(&bill, cyclonedx.BOMFileFormatJSON).SetPretty(true).SetEscapeHTML(false)
	if err := encoder.EncodeVersion(built.bill(version, time.Unix(epoch, 0)), cyclonedx.SpecVersion1_6); err != nil {
		return err
	}
	if err := os.WriteFile(path+".cdx.json", bill.Bytes(), 0o644); err != nil {
		return err
	}
	for _, each := range built.modules {
		for _, file := range each.licences {
			fmt.Fprintf(&texts, "==> %s: %s <==\n\n%s\n\n", each.title(), file.name, bytes.TrimRight(file.text, "\n"))
		}
	}
	_, err = texts.WriteTo(os.Stdout)
	return err
}
