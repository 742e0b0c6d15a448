package web

import "net/http"

// problem is a failed request, as the API tells it.
type problem struct {
	Status  int    `json:"-"`
	Code    string `json:"code"`
	Message string `json:"error"`
}

func refuse(w http.ResponseWriter, _ *http.Request, p *problem) { http.Error(w, p.Message, p.Status) }
