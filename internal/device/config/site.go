package config

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"pawl/internal/device/window"
	"pawl/internal/device/zone"
	"pawl/internal/platform/smallfile"
	"pawl/internal/wire/reason"
)

// This file lays a site's settings over the image's. They outlive every release, so no fall-back
// repairs a mistake in them: what a mistake concerns stays as it was when the file was last sound.

// siteSettings are all that a site may set. None is a command, or names a file of secrets or of trust.
var siteSettings = []string{
	"time_zone", "download_windows", "install_windows", "reboot_windows", "max_deferral", "offline",
	"download.rate_limit", "download.budget", "fleet.url", "fleet.labels", "fleet.poll_interval",
}

// Site is what has become of the site file.
type Site struct {
	Content SiteContent
	// Faults are its mistakes, and a URL that is not in use.
	Faults []*reason.Reason
	// URLProven is whether Fleet.URL has accepted the device. OtherURL takes its place once it does so.
	URLProven bool
	OtherURL  string

	// image is the config without the site's settings.
	image *Config
	// url is the one that the site names, if it names one.
	url string
	// sound is whether the file has no mistake.
	sound bool
}

// InForce reports whether the config has been through WithSite, and names a site file.
func (s Site) InForce() bool { return s.image != nil }

// SiteContent is the text of a site file, or why it cannot be read. A file that does not exist is empty.
type SiteContent struct{ Text, Unreadable string }

// ReadSiteFile returns what the site file holds now.
func (c Config) ReadSiteFile() SiteContent { return readSiteContent(c.SiteFile) }

func readSiteContent(path string) SiteContent {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return SiteContent{}
	case err == nil && !info.Mode().IsRegular():
		return SiteContent{Unreadable: path + " is not a regular file"} // A pipe would hang every command.
	}
	content, err := smallfile.Read(path, smallfile.Value)
	if err != nil {
		return SiteContent{Unreadable: err.Error()}
	}
	return SiteContent{Text: string(content)}
}

// WithSite returns the image's config with the site's settings as they are now.
func (c Config) WithSite() Config {
	if c.SiteFile == "" {
		return c
	}
	image := c
	if c.Site.image != nil {
		image = *c.Site.image
	}
	c, content := image, image.ReadSiteFile()
	mistakes := c.overlay(content)
	unsettled := settingsOf(mistakes)
	if kept, exists := image.readKept(soundSiteFile); exists && len(mistakes) > 0 {
		c = image
		stillWrong := settingsOf(c.overlay(SiteContent{Text: kept}))
		unsettled = slices.DeleteFunc(unsettled, func(setting string) bool { return !slices.Contains(stillWrong, setting) })
		c.overlay(content)
	}
	c.Site = Site{Content: content, image: &image, url: c.Site.url, sound: len(mistakes) == 0}
	for _, mistake := range mistakes {
		c.Site.Faults = append(c.Site.Faults, mistake.Why)
	}
	c.readSchedules()
	c.chooseURL()
	c.takeCare()
	c.shutUnsettled(mistakes, unsettled)
	return c
}

func settingsOf(mistakes []Mistake) (settings []string) {
	for _, mistake := range mistakes {
		settings = append(settings, mistake.Settings...)
	}
	return settings
}

// overlay takes each setting of a site file that is allowed and sound, and returns the rest.
func (c *Config) overlay(content SiteContent) (mistakes []Mistake) {
	if content.Unreadable != "" {
		return []Mistake{{Why: reason.BadSite.Because("read the site file: %s", content.Unreadable), Settings: siteSettings}}
	}
	site, file, err := decodeAround(c.SiteFile, content.Text)
	if err != nil {
		return []Mistake{{Why: reason.BadSite.Because("%v", err), Settings: siteSettings}}
	}
	for _, mistake := range site.Mistakes {
		mistakes = append(mistakes, Mistake{Why: reason.BadSite.Because("%s", mistake.Why.Text), Settings: mistake.Settings})
	}
	for _, setting := range settingNames() {
		if !file.Has(setting) {
			continue
		}
		next := *c
		if complaint := next.takeFromSite(setting, site); complaint != "" {
			mistakes = append(mistakes, Mistake{Why: reason.BadSite.Because("%v", file.Errorf(setting, "%s", complaint)), Settings: []string{setting}})
		} else {
			*c = next
		}
	}
	return mistakes
}

// takeFromSite sets one setting, and says what is wrong with the result.
func (c *Config) takeFromSite(setting string, site Config) (complaint string) {
	if !slices.Contains(siteSettings, setting) {
		return "only the image's config can set this"
	}
	before := c.Fleet
	c.take(setting, site)
	if setting == "fleet.url" {
		c.Site.url = c.Fleet.URL
	}
	if setting == "fleet.labels" {
		c.Fleet.Labels = map[string]string{}
		maps.Copy(c.Fleet.Labels, before.Labels)
		maps.Copy(c.Fleet.Labels, site.Fleet.Labels)
	}
	for _, bad := range c.check() {
		if bad.setting == setting {
			return bad.complaint
		}
	}
	if setting == "time_zone" {
		if _, err := zone.Read(c.TimeZone); err != nil {
			return err.Error()
		}
	}
	if setting == "fleet.url" && c.Fleet.Enabled() && before.isVerified() && !c.Fleet.isVerified() {
		return "must be https, since the image's config has the server verified"
	}
	return ""
}

// isVerified reports whether the settings ask for TLS.
func (f Fleet) isVerified() bool {
	if !f.Enabled() {
		return f.CAFile != "" || f.CertFile != ""
	}
	return strings.HasPrefix(strings.ToLower(f.URL), "https:")
}

// shutUnsettled closes the windows that a mistake concerns, where there is no earlier value to stay with.
func (c *Config) shutUnsettled(mistakes []Mistake, unsettled []string) {
	shut := func(schedule *window.Schedule, settings ...string) {
		if len(schedule.Windows) > 0 {
			settings = append(settings, "time_zone")
		}
		settings = slices.DeleteFunc(settings, func(setting string) bool { return !slices.Contains(unsettled, setting) })
		if schedule.Unreadable == nil {
			schedule.Unreadable = Config{Mistakes: mistakes}.Doubt(settings...)
		}
	}
	shut(&c.DownloadSchedule, "download_windows", "download.rate_limit", "download.budget")
	shut(&c.InstallSchedule, "install_windows")
	shut(&c.RebootSchedule, "reboot_windows")
}
