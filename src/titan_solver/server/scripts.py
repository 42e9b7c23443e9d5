"""Routes for stored scripts."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from titan_solver.server import script_groups
from titan_solver.server.responses import build_json_response, translate_lookup_error
from titan_solver.server.schemas import Limit, Offset
from titan_solver.server.service import Service


def build_script_router(service: Service) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["Stored scripts"])
    store = service.default_solver.engine.store

    @router.get("/scripts")
    def list_scripts(limit: Limit = 50, offset: Offset = 0) -> Response:
        """List stored scripts, newest first."""
        scripts = store.list_scripts(limit, offset)
        return build_json_response([script.to_summary() for script in scripts])

    @router.delete("/scripts/{id}", status_code=204)
    def forget_script(id: str) -> None:
        """Delete one stored script."""
        with translate_lookup_error():
            store.delete_scripts(id)

    @router.get("/shapes")
    def list_shapes(
        search: Annotated[str, Query(description="Words that the question must have")] = "",
        limit: Limit = 50,
        offset: Offset = 0,
    ) -> Response:
        """List stored scripts, grouped by question pattern."""
        groups = script_groups.find_groups(store, search)
        summaries = list(map(script_groups.summarize_group, groups[offset : offset + limit]))
        return build_json_response({"count": len(groups), "shapes": summaries})

    @router.delete("/shapes/{id}", status_code=204)
    def forget_shape(id: str) -> None:
        """Delete all scripts with this script's pattern, so that the model is called again."""
        with translate_lookup_error():
            script_groups.delete_group(store, id)

    return router
