package server

import (
	"context"
	"fmt"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/assure"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/escape"
	"github.com/doorsill/doorsill/internal/release"
)

// runScenarios runs the scenarios of a pushed release and summarizes them for its manifest.
func runScenarios(ctx context.Context, r *release.Release, scenarios []api.ScenarioFile) (*api.Played, error) {
	var files []assure.File
	for _, f := range scenarios {
		files = append(files, assure.File(f))
	}
	report, err := assure.Test(ctx, r, files)
	if err != nil {
		return nil, err
	}
	played := &api.Played{Digest: canon.Digest("scenarios", files), Passed: report.Passed, Unproposed: report.Unproposed}
	for _, s := range report.Scenarios {
		if s.Failure != nil {
			played.Failed = append(played.Failed, escape.Text(fmt.Sprintf("%.200s", s.Name))) // manifests are printed unescaped
		}
	}
	return played, nil
}
