package contract_test

import "testing"

func TestErrorInBodyOfSuccessIsInDoubt(t *testing.T) {
	const (
		readBack = reversible + execute + "readback: {connector: api, get: /things, applied: result.ok}\n"
		writing  = reversible + "execute: {connector: api, post: /things, json: {build: {status: failed}}}\nreadback: none\n"
		ownOK    = reversible + "execute: {connector: api, post: /things, ok: result.status == 200}\nreadback: none\n"
	)
	for _, c := range [][3]string{
		{blind, `{"ok":false}`, "in_doubt"},
		{blind, `{"success":false}`, "in_doubt"},
		{blind, `{"data":null,"errors":[{"message":"no"}]}`, "in_doubt"},
		{blind, `{"id":1,"error":{"code":-32000}}`, "in_doubt"},
		{blind, `{"status":"ERROR"}`, "in_doubt"},
		{blind, `{"ok":true,"error":null,"errors":[],"status":"sent"}`, "ok"},
		{blind, `{"check":{"ok":false}}`, "ok"},
		{readBack, `{"id":1,"ok":false}`, "in_doubt"},
		{readBack, `{"id":1,"status":"failed"}`, "ok"},
		{writing, `{"status":"failed"}`, "ok"},
		{writing, `{"status":"error"}`, "in_doubt"},
		{ownOK, `{"ok":false}`, "ok"},
	} {
		action := compile(t, c[0])
		class, err := action.Execute.Classify(vars(action, "1"), answer("200 "+c[1]))
		same(t, c[0]+c[1], string(class), err, c[2])
	}
}
