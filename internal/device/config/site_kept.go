package config

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"pawl/internal/platform/durable"
	"pawl/internal/platform/smallfile"
	"pawl/internal/wire/reason"
)

// The agent keeps two files in the state directory, to stay with when the site file goes wrong.
const (
	// soundSiteFile is the last site file that had no mistake.
	soundSiteFile = "site-settings"
	// provenURLFile has the last fleet URL that accepted the device, or imageURL.
	provenURLFile = "site-url"
	// imageURL stands for whichever URL the image has. A release answers for that with its link check.
	imageURL = "image"
)

// chooseURL keeps the device on the URL that has accepted it, until the one that is wanted has done so too.
func (c *Config) chooseURL() {
	if c.fleetInDoubt() {
		return
	}
	ofImage := c.Site.image.Fleet.URL
	wanted := cmp.Or(c.Fleet.URL, ofImage)
	proven, _ := c.readKept(provenURLFile)
	if proven = strings.TrimSpace(proven); proven == imageURL {
		proven = ofImage
	}
	if _, err := (Fleet{URL: proven}).Server(); err != nil {
		proven = ""
	}
	c.Fleet.URL, c.Site.URLProven = cmp.Or(proven, wanted), proven != ""
	var fault *reason.Reason
	switch needsURL := c.Fleet.expectsURL(); {
	case c.Fleet.URL == "" && needsURL && !c.Offline:
		fault = reason.BadSite.Because("neither %s nor the image's config has a fleet.url", c.SiteFile)
	case proven == "" && wanted != ofImage:
		c.Site.OtherURL = ofImage
	case proven == "" || proven == wanted:
	case wanted == "":
		fault = reason.BadSite.Because("%s has no fleet.url, so the device stays with %s", c.SiteFile, proven)
	default:
		c.Site.OtherURL = wanted
		fault = reason.BadSite.Because("the fleet URL %s has not accepted this device yet, so it stays with %s", wanted, proven).
			Then("check fleet.url in %s; pawl log has the cause", c.SiteFile)
	}
	if fault != nil {
		c.Site.Faults = append(c.Site.Faults, fault)
	}
}

// KeepSoundSite keeps a copy of the site file as it was read, unless it has a mistake.
func (c Config) KeepSoundSite() error {
	if !c.Site.sound {
		return nil
	}
	return c.keep(soundSiteFile, c.Site.Content.Text)
}

// KeepProvenURL notes that the fleet at a URL has accepted the device.
func (c Config) KeepProvenURL(url string) error {
	if url == c.Site.image.Fleet.URL && url != c.Site.url {
		url = imageURL
	}
	return c.keep(provenURLFile, url+"\n")
}

func (c Config) readKept(name string) (text string, exists bool) {
	content, err := smallfile.Read(filepath.Join(c.StateDir, name), smallfile.Value)
	return string(content), err == nil
}

// keep writes only what is news. A power cut leaves the old text or the new.
func (c Config) keep(name, text string) error {
	if kept, exists := c.readKept(name); exists && kept == text {
		return nil
	}
	if err := c.StateDoubt(); err != nil {
		return err
	}
	path := filepath.Join(c.StateDir, name)
	file, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return errors.Join(os.Rename(path+".new", path), durable.OS{}.SyncDir(c.StateDir))
}
