package service

import (
	"cmp"
	"context"
	"io"
	"net/url"
	"strings"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/platform/httpclient"
	"pawl/internal/rauc/bundlefile"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
	"pawl/internal/wire/visible"
)

const (
	maxURLBytes    = 4096
	maxSignerBytes = 8192
)

// CheckSize refuses an upload by its announced size, before it is sent.
func (s Bundles) CheckSize(size int64) error { return s.bundles.CheckSize(size) }

// Upload streams a bundle to the disk, and reads its manifest. Uploading it again repairs the server's copy.
func (s Bundles) Upload(ctx context.Context, by fleet.Operator, info fleet.BundleInfo, content io.Reader) (fleet.Bundle, error) {
	offer, err := offerOf(info)
	if err = cmp.Or(requireToChange(by, uploadInScope), err); err != nil {
		return fleet.Bundle{}, err
	}
	var (
		user  *rollout.Campaign
		taken fleet.Bundle
	)
	err = s.bundles.Put(ctx, s.checkedAtEnd(ctx, by, content), offer.SHA256, func(file io.ReaderAt, sum digest.SHA256, size int64) error {
		read, err := bundlefile.Read(file, size)
		if err != nil {
			return err
		}
		offer.SHA256, offer.Size = sum, size
		if offer.Manifest, err = manifestOf(fleet.ManifestOf(read)); err == nil {
			err = s.checkUpload(&offer, file, read)
		}
		if err == nil {
			user, err = s.tryOffer(ctx, by, offer)
		}
		if err == nil && s.options.Hawkbit.Poll > 0 {
			hashes, hashErr := fleet.HashForHawkbit(io.NewSectionReader(file, 0, size))
			offer.SHA1, offer.MD5, err = hashes.SHA1, hashes.MD5, hashErr
		}
		return err
	}, func(inBucket bool) (err error) {
		offer.InBucket = inBucket
		taken, err = writeAs(ctx, s.core, by, uploadInScope, func(c *change) (fleet.Bundle, error) {
			return c.takeOffer(offer, user, "bundle.upload", "served by the fleet")
		})
		return err
	})
	return taken, err
}

// Register names a bundle that others serve. Registering it again moves it, also in running campaigns.
func (s Bundles) Register(ctx context.Context, by fleet.Operator, remote fleet.RemoteBundle) (fleet.Bundle, error) {
	address, err := url.Parse(remote.URL)
	switch refuse := reason.BadRequest.Because; {
	case err != nil || address.Host == "" || !httpclient.IsHTTP(address) || len(remote.URL) > maxURLBytes:
		err = refuse("the url must be like https://cdn.example.com/update.raucb, and at most %d bytes", maxURLBytes)
	case strings.TrimSpace(string(remote.SHA256)) == "":
		err = refuse("sha256 is missing: devices check the download against it")
	case remote.Size < 1 || remote.Size > int64(statement.MaxGeneration):
		err = refuse("size must be the bundle's length in bytes")
	}
	offer, infoErr := offerOf(remote.BundleInfo)
	offer.URL, offer.Size, offer.SHA1, offer.MD5 = remote.URL, remote.Size, remote.SHA1, remote.MD5
	if err = cmp.Or(requireToChange(by, uploadInScope), err, infoErr, cleanHex("sha1", &offer.SHA1, 40), cleanHex("md5", &offer.MD5, 32)); err == nil && remote.Manifest != nil {
		offer.Manifest, err = manifestOf(*remote.Manifest)
	}
	if err = cmp.Or(err, s.checkRegistration(&offer)); err != nil {
		return fleet.Bundle{}, err
	}
	user, err := s.tryOffer(ctx, by, offer)
	if err != nil {
		return fleet.Bundle{}, err
	}
	return writeAs(ctx, s.core, by, uploadInScope, func(c *change) (fleet.Bundle, error) {
		return c.takeOffer(offer, user, "bundle.register", "served at "+httpclient.Redact(address))
	})
}

func offerOf(info fleet.BundleInfo) (offer rollout.BundleOffer, err error) {
	info.Notes, err = rollout.CleanNotes(info.Notes)
	err = cmp.Or(
		cleanDigest("sha256", &info.SHA256), cleanDigest("manifest_hash", &info.ManifestHash),
		cleanLabel("name", &info.Name), cleanLabel("version", &info.Version), cleanLabel("compatible", &info.Compatible), err,
	)
	return rollout.BundleOffer{
		Artifact: statement.Artifact{SHA256: info.SHA256, ManifestHash: info.ManifestHash},
		Name:     info.Name, Version: info.Version, Compatible: info.Compatible, Notes: info.Notes,
	}, err
}

func manifestOf(read fleet.BundleManifest) (rollout.Manifest, error) {
	if !bundlefile.Format(read.Format).Valid() {
		return rollout.Manifest{}, reason.BadRequest.Because("manifest.format must be plain, verity or crypt")
	}
	err := cmp.Or(cleanDigest("manifest.hash", &read.Hash), cleanLabel("version", &read.Version), cleanLabel("compatible", &read.Compatible))
	read.Signer = visible.Line(reason.Clip(read.Signer, maxSignerBytes))
	return rollout.Manifest(read), err
}

func cleanDigest(field string, sum *digest.SHA256) error {
	return cleanHex(field, (*string)(sum), 64)
}

func cleanHex(field string, text *string, digits int) error {
	if *text = strings.ToLower(strings.TrimSpace(*text)); *text != "" && (len(*text) != digits || strings.Trim(*text, "0123456789abcdef") != "") {
		return reason.BadRequest.Because("%s must be %d hex digits", field, digits)
	}
	return nil
}

func cleanLabel(field string, text *string) error {
	if *text = strings.TrimSpace(*text); *text != "" && !statement.IsLabel(*text) {
		return reason.BadRequest.Because("the bundle's %s is too long, or is not plain text", field)
	}
	return nil
}

// tryOffer refuses an offer before anything is kept, and returns whoever uses the bundle.
// The search among devices is here, where no pause waits for it.
func (s Bundles) tryOffer(ctx context.Context, by fleet.Operator, offer rollout.BundleOffer) (*rollout.Campaign, error) {
	return readAs(ctx, s.core, by, uploadInScope, func(v view) (user *rollout.Campaign, err error) {
		_, known := v.state.Bundles[offer.SHA256]
		if user = v.state.CampaignNaming(offer.SHA256); user == nil && known {
			if user, err = v.recallGoingBackTo(offer.SHA256); err != nil {
				return nil, err
			}
		}
		_, err = v.takeBundle(offer, user)
		return user, err
	})
}

// recallGoingBackTo returns a recall that is taking a device back to the bundle, or nil.
func (v view) recallGoingBackTo(sum digest.SHA256) (*rollout.Campaign, error) {
	for _, recall := range v.state.Campaigns {
		if recall.Kind != rollout.KindRecall || !recall.InProgress() {
			continue
		}
		if found, err := v.hasWayBackTo(recall.ID, sum); found || err != nil {
			return recall, err
		}
	}
	return nil, nil
}

func (v view) hasWayBackTo(recall rollout.ID, sum digest.SHA256) (bool, error) {
	for after := statement.DeviceID(""); ; {
		members, err := v.tx.Members(store.MemberFilter{Campaign: recall}, after, sweptAtOnce)
		if err != nil || len(members) == 0 {
			return false, err
		}
		records, err := v.records(devicesOf(members)...)
		if err != nil {
			return false, err
		}
		for _, record := range records {
			if goal := v.state.Goal(record.Device, v.now); goal.Cause == recall && goal.Bundle.SHA256 == sum {
				return true, nil
			}
		}
		after = members[len(members)-1].Device
	}
}

// takeOffer decides anew, since a campaign may have been made after tryOffer.
func (c *change) takeOffer(offer rollout.BundleOffer, user *rollout.Campaign, action, where string) (fleet.Bundle, error) {
	last := c.state.Bundles[offer.SHA256]
	next, err := c.takeBundle(offer, cmp.Or(c.state.CampaignNaming(offer.SHA256), user))
	if err != nil {
		return fleet.Bundle{}, err
	}
	if last.Damage != "" && next.URL == "" {
		where += ", whose damaged copy it replaces"
	}
	if next != last {
		c.ownState().Bundles[next.SHA256] = next
		c.sweeps = append(c.sweeps, c.state.SweepsAfterBundle(next.SHA256, c.now)...)
		c.audit(action, auditName(next), "SHA-256 %s, %d bytes, version %q, compatible %q, %s", next.SHA256, next.Size, next.Version, next.Compatible, where+keyringNote(next))
	}
	c.auditNotes(last, next)
	taken := c.presentBundle(c.operator, next)
	taken.URL = cmp.Or(offer.URL, taken.URL) // It is no secret to whoever gave it.
	return taken, nil
}

// SetNotes replaces the release notes of a bundle, or of all of a version. Empty ones remove them.
func (s Bundles) SetNotes(ctx context.Context, by fleet.Operator, name string, asked fleet.NotesRequest) (fleet.Page[fleet.Bundle], error) {
	return writeAs(ctx, s.core, by, fleet.Operate, func(c *change) (changed fleet.Page[fleet.Bundle], err error) {
		if asked.Notes == nil {
			return changed, reason.BadRequest.Because("notes is missing").Then(`give the text, or "" to remove it`)
		}
		notes, notesErr := rollout.CleanNotes(*asked.Notes)
		bundles, err := c.state.BundlesNamed(name)
		if err = cmp.Or(notesErr, err); err != nil {
			return changed, err
		}
		for _, last := range bundles {
			if len(bundles) > 1 && last.Version != name {
				return changed, ambiguous(name, len(bundles))
			}
			next := last
			if next.Notes = notes; next != last {
				c.ownState().Bundles[next.SHA256] = next
				c.auditNotes(last, next)
			}
			changed.Items = append(changed.Items, c.presentBundle(by, next))
		}
		return changed, nil
	})
}

func (c *change) auditNotes(last, next rollout.Bundle) {
	if next.Notes != last.Notes {
		c.audit("bundle.notes", auditName(next), "SHA-256 %s, release notes %q", next.SHA256, next.Notes)
	}
}

func auditName(bundle rollout.Bundle) string { return cmp.Or(bundle.Name, bundle.SHA256.Short()) }
