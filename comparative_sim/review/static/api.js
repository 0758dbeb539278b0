// Requests to the server. An error has the answer's `status`, or none if there was no answer.

const token = new URLSearchParams(location.search).get("token");

export const address = (path, values = {}) =>
  `api/${path}?${new URLSearchParams({ ...values, token })}`;

export async function request(method, path, body, values) {
  const options = { method, body: body instanceof Blob ? body : JSON.stringify(body) };
  const response = await fetch(address(path, values), { ...options, priority: "high" }).catch(
    () => {
      throw new Error("The server does not answer. Is comparative-sim review still running?");
    },
  );
  if (!response.ok) {
    throw Object.assign(new Error(await response.text()), { status: response.status });
  }
  return response;
}

export const get = async (path, values) => (await request("GET", path, undefined, values)).json();
export const post = async (path, body, values) =>
  (await request("POST", path, body, values)).json();

/** Whether the same request may well succeed later. */
export const isOutage = ({ status }) => !status || status === 403 || status >= 500;
export const isConflict = ({ status }) => status === 409;
export const conflict = (message) => Object.assign(new Error(message), { status: 409 });
