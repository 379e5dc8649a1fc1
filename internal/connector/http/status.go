package http

import (
	nethttp "net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/doorsill/doorsill/internal/base/canon"
)

// transientStatuses are those of the 4xx that say nothing of the resource, and that the
// same request may get past later: with a new token, or after a wait.
var transientStatuses = []int{
	nethttp.StatusUnauthorized, nethttp.StatusProxyAuthRequired, nethttp.StatusRequestTimeout,
	nethttp.StatusMisdirectedRequest, nethttp.StatusTooEarly, nethttp.StatusTooManyRequests,
}

func statusOf(result canon.Object) int {
	status, _ := strconv.Atoi(canon.Text(result["status"])) // zero for a fixture that gives none
	return status
}

func isInconclusive(result canon.Object) bool { return isTransient(result) || isErrorPage(result) }

// isErrorPage reports whether an error comes as HTML, as from a proxy that did not reach the API.
func isErrorPage(result canon.Object) bool {
	text, _ := result["body"].(string)
	return result["ok"] != true && strings.HasPrefix(nethttp.DetectContentType([]byte(text)), "text/html")
}

func isNotFound(result canon.Object) bool {
	return statusOf(result) == nethttp.StatusNotFound || statusOf(result) == nethttp.StatusGone
}

func isTransient(result canon.Object) bool {
	status := statusOf(result)
	return status/100 == 5 || slices.Contains(transientStatuses, status)
}

// isClientError reports whether an answer is a 4xx that waiting will not change. A conflict or a lock may pass.
func isClientError(result canon.Object) bool {
	status := statusOf(result)
	return status/100 == 4 && !isTransient(result) && status != nethttp.StatusConflict && status != nethttp.StatusLocked
}
