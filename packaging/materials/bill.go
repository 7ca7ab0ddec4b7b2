package main

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/CycloneDX/cyclonedx-go"
	"github.com/google/licensecheck"
	"github.com/google/uuid"
)

func (p *program) bill(version string, at time.Time) *cyclonedx.BOM {
	var components []cyclonedx.Component
	var dependencies []cyclonedx.Dependency
	for _, each := range p.modules {
		components = append(components, each.component())
		dependencies = append(dependencies, cyclonedx.Dependency{Ref: each.Path, Dependencies: new(slices.Sorted(maps.Keys(each.imports)))})
	}

	own := &components[0]
	own.Type, own.Name, own.Version = cyclonedx.ComponentTypeApplication, p.name, version
	own.PackageURL = packageURL("generic", p.name, version)
	own.Hashes = &[]cyclonedx.Hash{{Algorithm: cyclonedx.HashAlgoSHA256, Value: hex.EncodeToString(p.sha256[:])}}
	var settings []cyclonedx.Property
	for _, setting := range p.settings {
		settings = append(settings, cyclonedx.Property{Name: "go:build:" + setting.Key, Value: setting.Value})
	}
	own.Properties = &settings

	bill := cyclonedx.NewBOM()
	// A random number would make two builds of one commit differ.
	bill.SerialNumber = uuid.NewSHA1(uuid.NameSpaceURL, fmt.Appendf(nil, "%s?checksum=sha256:%x", own.PackageURL, p.sha256)).URN()
	bill.Metadata = &cyclonedx.Metadata{Timestamp: at.UTC().Format(time.RFC3339), Component: own}
	bill.Components, bill.Dependencies = new(components[1:]), &dependencies
	return bill
}

func (m *module) component() cyclonedx.Component {
	source := cmp.Or(m.Replace, &m.Module)
	component := cyclonedx.Component{
		BOMRef: m.Path, Type: cyclonedx.ComponentTypeLibrary, Name: source.Path, Version: source.Version,
		PackageURL: packageURL("golang", source.Path, source.Version),
	}
	if source.Sum != "" {
		// It is the hash of a list of hashes, and so not that of any file.
		component.Properties = &[]cyclonedx.Property{{Name: "go:sum", Value: source.Sum}}
	}
	var own, mentioned cyclonedx.Licenses
	for _, file := range m.licences {
		matches := licensecheck.Scan(file.text).Match
		switch {
		case file.isNotice():
			mentioned = addLicences(mentioned, matches)
		case len(matches) > 0:
			own = addLicences(own, matches)
		default:
			text := &cyclonedx.AttachedText{Content: string(file.text), ContentType: "text/plain"}
			own = append(own, cyclonedx.LicenseChoice{License: &cyclonedx.License{Name: file.name, Text: text}})
		}
	}
	component.Licenses = &own
	if len(mentioned) > 0 {
		component.Evidence = &cyclonedx.Evidence{Licenses: &mentioned}
	}
	return component
}

func addLicences(list cyclonedx.Licenses, matches []licensecheck.Match) cyclonedx.Licenses {
	for _, match := range matches {
		if !slices.ContainsFunc(list, func(listed cyclonedx.LicenseChoice) bool { return listed.License.ID == match.ID }) {
			list = append(list, cyclonedx.LicenseChoice{License: &cyclonedx.License{ID: match.ID}})
		}
	}
	return list
}

// packageURL escapes the one character of a module's path or a version that needs it.
func packageURL(kind, name, version string) string {
	return strings.ReplaceAll("pkg:"+kind+"/"+name+"@"+version, "+", "%2B")
}
