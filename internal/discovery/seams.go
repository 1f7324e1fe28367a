package discovery

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"sync"
)

// SeamManifest lists every path by which a run can reach the outside, and what
// keeps a replay from taking it.
type SeamManifest struct {
	ManifestVersion string `json:"manifestVersion"`
	Host            struct {
		Name  string `json:"name"`
		Build build  `json:"build"`
	} `json:"host"`
	Seams []seam `json:"seams"`
}

type build struct {
	Kind string `json:"kind"`
	ID   string `json:"id"`
}

type seam struct {
	Name          string `json:"seam"`
	Kind          string `json:"kind"`
	Guarded       bool   `json:"guarded"`
	GuardedBy     string `json:"guardedBy"`
	BranchReFires bool   `json:"branchReFires"`
}

// Seams returns the manifest of a host that does, or does not, send email.
func Seams(sendsMail bool) (SeamManifest, error) {
	const askedOnce = "a replay takes each interrupt's recorded resolution and asks nobody"
	manifest := SeamManifest{ManifestVersion: "1"}
	add := func(name, kind, guardedBy string, branchReFires bool) {
		manifest.Seams = append(manifest.Seams, seam{name, kind, true, guardedBy, branchReFires})
	}
	add("http.fetch", "http", "a replay takes a side-effecting node's outcome from its source, or fails with replay_source_missing", true)
	add("webhook.delivery", "webhook-fanout", "a replay's events are never put in the outbox", true)
	add("interrupt.callback", "http", "a fork inherits no callbackUrl", false)
	add("approver.notice", "http", askedOnce, true)
	if sendsMail {
		add("approver.email", "smtp", askedOnce, true)
	}
	digest, err := executableDigest()
	manifest.Host.Name, manifest.Host.Build = hostName, build{Kind: "artifact-sha256", ID: digest}
	return manifest, err
}

// executableDigest names the build however it was made, with or without a checkout.
var executableDigest = sync.OnceValues(func() (string, error) {
	path, err := os.Executable()
	if err != nil {
		return "", err
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	digest := sha256.New()
	_, err = io.Copy(digest, file)
	return hex.EncodeToString(digest.Sum(nil)), err
})
